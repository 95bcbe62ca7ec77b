"""`exclude`: the atmospheres that a spectrum rules out, which is all that a flat one can say."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist
from typing import TYPE_CHECKING, NamedTuple, Unpack

import numpy as np

from tierra.arrays import FloatArray, as_number
from tierra.atmosphere.gases import SOLAR
from tierra.atmosphere.model import Atmosphere
from tierra.axis_names import CARBON_TO_OXYGEN, METALLICITY
from tierra.fitting.findings.scoring import Scorer, Scores
from tierra.fitting.findings.setting_up import problem_of, require_atmosphere, source_of
from tierra.fitting.inputs.data import Spectra
from tierra.fitting.inputs.problem import Problem, check_names
from tierra.fitting.settings import FitOptions, Settings
from tierra.shown import Shown
from tierra.tasks import run_tasks, single_threaded_blas

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BARE_ROCK = "bare rock"
PURE_GASES = ("H2O", "CO2", "CH4", "N2", "O2")
"""Each is tested over a surface at 1 bar."""
REJECTED = 3.0
"""In sigma."""
_METALLICITIES = np.linspace(-2, 4, 41)
_CLOUD_TOPS = np.linspace(-6, 1, 15)
# Each nuisance is tried at these quantiles of its prior.
_QUANTILES = {"temperature": (0.05, 0.5, 0.95), "mass": (0.1, 0.5, 0.9), CARBON_TO_OXYGEN: (0.125, 0.4, 0.85)}
_LARGEST_SIGMA = 30.0
# The errors are raised until the best chi-square is no further than this above its mean.
_CHANCE_SIGMAS = 2.0

Range = tuple[float, float]
Values = dict[str, float]


class Rejection(NamedTuple):
    """How far one atmosphere is rejected, in sigma."""

    sigma: float
    usual_sigma: float
    usual_chi2: float


@dataclass(frozen=True, repr=False, eq=False)
class Exclusion(Shown):
    """What `exclude` returns. The maps are `[log_cloud_top, log_metallicity]`, and end at 30 sigma."""

    log_metallicity: FloatArray
    log_cloud_top: FloatArray
    """log10 of the pressure in bar below which the planet is opaque, by a cloud or its surface."""
    sigma: FloatArray
    """The headline, at each model's most probable temperature, mass, C/O and chemistry."""
    usual_sigma: FloatArray
    """The test of most papers: a chi-square at the equilibrium temperature, the mass given and solar C/O."""
    compositions: dict[str, Rejection]
    """Each pure gas that has a table, and `bare rock`."""
    tried: dict[str, Range]
    """The range of the temperature, the mass and C/O in the headline."""
    freedom: int
    """The bins, less the free offsets."""
    error_scale: float
    """The headline's factor on the errors."""
    allows_for_star: bool
    allows_for_codes: bool

    def ranges(
        self, log_cloud_top: float = -1, *, sigma: float = REJECTED, usual: bool = False
    ) -> list[Range]:
        """Return each range of log metallicity that is rejected. With features there may be several."""
        top = as_number("log_cloud_top", log_cloud_top, *self.log_cloud_top[[0, -1]])
        table = self.usual_sigma if usual else self.sigma
        excess = np.array([np.interp(top, self.log_cloud_top, column) for column in table.T])
        excess -= as_number("sigma", sigma, 0.1, _LARGEST_SIGMA / 2)
        nodes = self.log_metallicity
        ends = [nodes[0]] if excess[0] > 0 else []
        for at in np.flatnonzero(np.diff(excess > 0)):
            ends.append(nodes[at] + (nodes[at + 1] - nodes[at]) * excess[at] / (excess[at] - excess[at + 1]))
        ends += [nodes[-1]] if excess[-1] > 0 else []
        return [(float(low), float(high)) for low, high in zip(ends[::2], ends[1::2], strict=True)]

    def excluded(
        self, log_cloud_top: float = -1, *, sigma: float = REJECTED, usual: bool = False
    ) -> Range | None:
        """Return the widest range of log metallicity that is rejected, or None.

        Args:
            log_cloud_top: Where the planet becomes opaque, in log10 bar.
            sigma: How far a model must be rejected.
            usual: Whether to take the usual test at fixed values, in place of the headline.

        Raises:
            InputError: If the pressure lies outside the map.
        """
        found = self.ranges(log_cloud_top, sigma=sigma, usual=usual)
        return max(found, key=lambda ends: ends[1] - ends[0], default=None)

    def plot(self) -> "Figure":
        """Return a Matplotlib figure of the map."""
        from tierra.report.finding_figures import exclusion_figure

        return exclusion_figure(self)

    def __repr__(self) -> str:
        from tierra.report.finding_words import ranges_text

        return f"<Exclusion, at 0.1 bar and 3 sigma: {ranges_text(self)}>"

    def __str__(self) -> str:
        from tierra.report.finding_words import exclusion_lines

        return "\n".join(exclusion_lines(self))


def _sigma_of(chi2: FloatArray, freedom: int) -> FloatArray:
    """Return the Gaussian deviation, to either side, that is as rare as each chi-square."""
    from scipy.special import gammaincc

    normal = NormalDist()
    tails = np.maximum(gammaincc(freedom / 2, chi2 / 2) / 2, 1e-300)
    return np.minimum(np.abs([normal.inv_cdf(tail) for tail in tails]), _LARGEST_SIGMA)


def _combinations(nodes: Mapping[str, list[float]]) -> list[Values]:
    return [dict(zip(nodes, values, strict=True)) for values in itertools.product(*nodes.values())]


def _chemistries(problem: Problem) -> list[Values]:
    """Equilibrium, and quenched gas, which may have far less methane to show."""
    [kelvin] = problem.named["quench_temperature"].quantiles([0.5])
    return [{}, {"quench_temperature": kelvin}]


def _prior_chi2(problem: Problem, values: Values) -> float:
    """Without it, the extremes of every nuisance could combine for nothing."""
    normals = {name: problem.named[name].normal for name in values.keys() & _QUANTILES.keys()}
    return sum(
        ((values[name] - normal.mean) / normal.sd) ** 2 for name, normal in sorted(normals.items()) if normal
    )


def _scores(
    problem: Problem, scorer: Scorer, models: Mapping[str, FloatArray], variants: list[Values]
) -> Scores:
    """Return each model's least chi-squares over the variants."""
    source = source_of(problem)

    def score(variant: Values) -> Scores:
        usual, *others = scorer(source.on_cells(dict(models) | variant))
        return Scores(usual, *(chi2 + _prior_chi2(problem, variant) for chi2 in others))

    return Scores(*np.min(list(run_tasks(score, variants, "testing atmospheres")), axis=0))


def exclusion_of(problem: Problem) -> Exclusion:
    """The problem's chemistry is quenched."""
    source = source_of(problem)
    scorer = Scorer(problem)
    nodes = {name: sorted(set(problem.named[name].quantiles(shares))) for name, shares in _QUANTILES.items()}
    usual_values = {"temperature": source.air.planet.temperature, CARBON_TO_OXYGEN: SOLAR["C"] / SOLAR["O"]}
    variants = [values | chemistry for values in _combinations(nodes) for chemistry in _chemistries(problem)]
    tops, metallicities = (axis.ravel() for axis in np.meshgrid(_CLOUD_TOPS, _METALLICITIES, indexing="ij"))
    the_map = {METALLICITY: metallicities, "log_cloud_top": tops}
    tested = [
        (_scores(problem, scorer, the_map, [usual_values]), _scores(problem, scorer, the_map, variants))
    ]

    pure = [gas for gas in PURE_GASES if source.has_table_for(gas)]
    if pure:
        gases = {f"log_{gas}": np.where(np.equal(pure, gas), 0.0, -np.inf) for gas in pure}
        gases["log_cloud_top"] = np.zeros(len(pure))
        structures = _combinations({name: nodes[name] for name in ("temperature", "mass")})
        as_usual = _scores(problem, scorer, gases, [{"temperature": usual_values["temperature"]}])
        tested.append((as_usual, _scores(problem, scorer, gases, structures)))
    flat = scorer(np.zeros((1, len(source.bin_weights))))
    usual, headline = (Scores(*np.hstack(side)) for side in zip(*tested, (flat, flat), strict=True))

    freedom = problem.data.freedom
    # The best model gets no discrepancy. So where none fits well, little is rejected.
    best = float(headline.with_star.min())
    variance = (
        max(best / (freedom + _CHANCE_SIGMAS * np.sqrt(2 * freedom)), 1.0)
        if problem.noise.inflations
        else 1.0
    )
    usual_sigma = _sigma_of(usual.usual, freedom)
    # Allowing for more must not reject more, as it could where the best model has fitted some noise.
    sigma = np.minimum(np.sqrt(np.maximum(headline.lenient - best, 0) / variance), usual_sigma)
    rejections = map(
        Rejection,
        *(values[tops.size :].tolist() for values in (sigma, usual_sigma, usual.usual)),
        strict=True,
    )
    return Exclusion(
        log_metallicity=_METALLICITIES.copy(),
        log_cloud_top=_CLOUD_TOPS.copy(),
        sigma=sigma[: tops.size].reshape(_CLOUD_TOPS.size, -1),
        usual_sigma=usual_sigma[: tops.size].reshape(_CLOUD_TOPS.size, -1),
        compositions=dict(zip([*pure, BARE_ROCK], rejections, strict=True)),
        tried={name: (values[0], values[-1]) for name, values in nodes.items()},
        freedom=freedom,
        error_scale=float(variance**0.5),
        allows_for_star=problem.settings.star is not None,
        allows_for_codes=problem.settings.discrepancy,
    )


def exclusion_problem(air: Atmosphere, spectrum: Spectra, settings: Settings) -> Problem:
    """Every offset that is not tied is free."""
    priors = {name: prior for name, prior in settings.priors.items() if not name.startswith("offset[")}
    return problem_of(air.with_chemistry("quenched", PURE_GASES), spectrum, settings.replace(priors=priors))


def exclude(atmosphere: Atmosphere, spectrum: Spectra, **options: Unpack[FitOptions]) -> Exclusion:
    """Map the metallicities and opaque pressures that the data reject, and test pure gases and a bare rock.

    Args:
        atmosphere: Gives the planet and the opacities. Its own chemistry plays no part.
        spectrum: The observed spectrum, or a list of independent data sets.
        **options: As for `fit`. Those that count are the star, the segments, `discrepancy`, `inflation`, and
            priors for the temperature, the mass, C/O and the spots.

    Returns:
        The map, whose `.excluded(log_cloud_top=-1)` is the range of log metallicity rejected at 3 sigma.

    Raises:
        InputError: As for `fit`, or if the depth is far from the planet's.
    """
    require_atmosphere(atmosphere)
    with single_threaded_blas():
        problem = exclusion_problem(atmosphere, spectrum, Settings(**options))
        check_names([problem])
        return exclusion_of(problem)
