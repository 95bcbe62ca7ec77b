"""One code's truths for another code's grid, on the published PRISM bins."""

import numpy as np

import tierra
from benchmarks import truths as known
from benchmarks.common import has_reference_data, prism, reference_data
from benchmarks.population import computed_grid
from benchmarks.trials import Case
from benchmarks.truths import SHARED_RANGE, Truths
from helpers import WASP_39, part_of

_FIRST_SEED = 1000


def case_of(name, grid, truths, half, *, precision=3, microns=SHARED_RANGE, count=90, added=None):
    """The errors are PRISM's over `precision`. `added` is a function of the microns, of alternating sign."""
    bins = prism(0).between(*microns)
    bins = bins.replace(sigma=bins.sigma / precision)
    truths = (truths[half::2] if len(truths) > 1 else truths).repeated_to(count)
    depths = truths.observed(bins, _FIRST_SEED + 2 * sum(name.encode()) + half)
    if added:
        depths += (-1) ** np.arange(count)[:, None] * added(bins.wavelength)
    values = {"log_metallicity": truths.log_metallicity, "carbon_to_oxygen": truths.carbon_to_oxygen}
    return Case(name, lambda: grid, bins, depths, values)


def shipped_pairs():
    """Return each grid with its truths, by a name."""
    pairs = {"Stand-in grid, petitRADTRANS truths": (known.stand_in_grid(), known.prt_truths())}
    for family in ("clear", "disequilibrium", "cloudy"):
        pairs[f"petitRADTRANS grid, {family} stand-ins"] = (known.prt_grid(), known.stand_in_truths(family))
    return pairs


def table_pairs():
    """The rows of the table across codes."""
    pairs = shipped_pairs()
    if has_reference_data():
        pairs["petitRADTRANS grid, ATMO truths"] = (known.prt_grid("hd209458b"), known.atmo_truths())
    return pairs


def other_pairs():
    atmo = known.atmo_grid().rescaled(WASP_39)
    cool_atmo = known.atmo_truths(part_of(atmo, atmo.parameters["recirculation"] <= 0.5))
    hot = known.prt_grid("hd209458b")
    near = np.abs(hot.parameters["temperature"] - 1225) < 300
    comparable = np.abs(hot.parameters["carbon_to_oxygen"] - 0.45) < 0.2
    comparable &= hot.parameters["log_metallicity"] < 2.3
    return {
        "ATMO grid, petitRADTRANS truths": (known.atmo_grid(), known.truths_of(hot)[near & comparable]),
        "Rescaled ATMO grid, petitRADTRANS truths": (atmo, known.prt_truths()),
        "petitRADTRANS grid, rescaled ATMO truths": (known.prt_grid(), cool_atmo),
        "Rescaled ATMO grid, clear stand-ins": (atmo, known.wide_stand_in_truths()),
        "Stand-in grid, rescaled ATMO truths": (known.stand_in_grid(), cool_atmo),
    }


def table(half, precision=3, count=150):
    return [
        case_of(name, *pair, half, precision=precision, count=count) for name, pair in table_pairs().items()
    ]


def others(half):
    return [case_of(name, *pair, half) for name, pair in other_pairs().items()]


def narrow_grids(half):
    stand_in = known.stand_in_grid()
    clear = known.stand_in_truths("clear")
    prt = known.prt_grid()
    ratio = stand_in.parameters["carbon_to_oxygen"]
    pairs = {
        "Cut at C/O 0.69, truths above 0.8": (
            part_of(stand_in, ratio < 0.7),
            clear[clear.carbon_to_oxygen > 0.8],
        ),
        "C/O fixed": (part_of(stand_in, ratio == 0.458), clear),
        "Cut below 1000 K": (part_of(prt, prt.parameters["temperature"] > 1000), known.prt_truths()),
    }
    return [
        case_of(f"{name}, errors / {precision}", *pair, half, precision=precision, count=150)
        for name, pair in pairs.items()
        for precision in (1, 3)
    ]


def computed_grids(half):
    grid = computed_grid(WASP_39)
    clear = known.stand_in_truths("clear")
    return [
        case_of("Computed grid, clear stand-ins", grid, clear, half, count=150),
        case_of("Computed grid, sub-solar stand-ins", grid, clear[clear.log_metallicity < 0], half),
    ]


def slopes(half):
    """300 ppm from end to end of the first or the second detector of G395H."""
    pair = (known.prt_grid(), known.stand_in_truths("clear"))

    def across(low, high):
        return lambda microns: (
            3e-4 * ((microns - low) / (high - low) - 0.5) * ((microns > low) & (microns < high))
        )

    return [
        case_of(f"A slope across {name}", *pair, half, added=across(*microns))
        for name, microns in {"NRS1": (2.9, 3.72), "NRS2": (3.82, 5.15)}.items()
    ]


def single_models():
    """One model each from PICASO and ScCHIMERA, for two grids at two precisions. They have no halves."""
    folder = reference_data() / "published"
    picaso = tierra.read_grid(next((folder / "picaso").glob("profile*"))).model(0)
    chimera = np.loadtxt(folder / "scchimera/ScCHIMERA_MODEL.txt").T
    models = {"PICASO at 100 times solar": (*picaso, 2.0, 0.916), "ScCHIMERA": (*chimera, 1.0, 0.35)}
    return [
        case_of(
            name,
            grid,
            Truths(microns, depth[None], *np.array([[z], [ratio]])),
            0,
            precision=precision,
            count=30,
        )
        for name, (microns, depth, z, ratio) in models.items()
        for grid in (known.stand_in_grid(), known.prt_grid())
        for precision in (1, 3)
    ]
