"""The methods paragraph says what was run."""

import re
from dataclasses import replace

import numpy as np
import pytest

import tierra
from helpers import (
    CORRELATED,
    LOWER,
    UPPER,
    WASP_39,
    WAVELENGTH,
    archive_name,
    binned,
    blackbody_star,
    in_memory,
    observe,
    part_of,
    toy_depth,
    toy_grid,
    write_picaso,
)
from tierra.atmosphere.words import computed_words, planet_words
from tierra.fitting.settings import SWITCHES, FitOptions
from tierra.planet import planet_of
from tierra.report import methods

DATA = observe(toy_depth(0.5, 1))
QUICK = {"self_test": False, "effective_samples": 100}


def text_of(grid=None, data=DATA, **options):
    return " ".join(methods.paragraph(tierra.fit(grid or toy_grid(), data, **QUICK | options)).split())


def method_of(*inputs, **options):
    """The paragraph without the numbers that were found, which would change with anything."""
    method, _, results = text_of(*inputs, **options).partition("gave")
    return method + re.sub(r"\$.*?\$|[\d.]+(?!\d*\\%)", "", results)


def for_planet(planet):
    return tierra.Grid(toy_grid().parameters, *in_memory(toy_grid()), planet=planet)


def with_a_gap():
    kept = DATA.mask(3.7, 3.85)
    return tierra.Spectrum(kept.lower, kept.upper, kept.depth, kept.sigma)


def damaged():
    def depth(z, other):
        return toy_depth(z + 1.5 * ((z, other) == (0.5, 1)), other)

    return toy_grid(np.linspace(-1, 2, 7), np.linspace(0, 2, 5), depth)


# Each option, with another value and the inputs on which it makes a difference.
CHANGES = dict.fromkeys(SWITCHES, (False,)) | {
    "gap_offsets": (False, None, with_a_gap()),
    "prebinned": (
        False,
        tierra.Grid(toy_grid().parameters, (LOWER + UPPER) / 2, binned(in_memory(toy_grid())[1])),
        DATA.between(2.6, 5.4),
    ),
    "log_axes": (False, toy_grid(others=(1, 10, 100), depth=lambda z, other: toy_depth(z, np.log10(other)))),
    "outlier_removal": (False, damaged()),
    "star": (blackbody_star(),),
    "target": ("other",),
    "level": (0.68,),
    "seed": (1,),
    "priors": ({"cloud_softness": 2},),
    "model_error": (0.3,),
    "discrepancy_length": (0.1,),
    "split": ([4],),
    "tie": ([1, 2], None, with_a_gap()),
    "tie_spots": (True, None, [DATA.between(2, 4), DATA.between(4, 6)]),
    "self_test": (True,),
    "maximum_width": (0.01,),
}


@pytest.mark.parametrize("option", sorted(FitOptions.__annotations__.keys() - {"effective_samples"}))
def test_every_option_changes_the_paragraph(option):
    value, *inputs = CHANGES[option]
    needed = {"star": blackbody_star()} if option == "tie_spots" else {}
    assert method_of(*inputs, **needed, **{option: value}) != method_of(*inputs, **needed)


@pytest.mark.parametrize(
    ("inputs", "wanted"),
    [
        ((None, DATA.mask(3.7, 3.85)), r"overlap 3.7--3.85\,$\mu$m were masked"),
        ((None, DATA.select(np.arange(40) != 7)), "overlap 3.025--3.1"),
        ((None, DATA.replace(covariance=CORRELATED)), "covariance"),
        (
            (None, [DATA.between(2, 4), DATA.between(4, 6).replace(resolving_power=50)]),
            "of 50 for 1 of the 2",
        ),
        ((None, DATA.replace(throughput=([2, 6], [1, 2]))), "throughput"),
        ((part_of(toy_grid(), toy_grid().parameters["other"] == 1),), "They hold other at 1."),
        ((for_planet(replace(WASP_39, mass_error=0.1)),), r"0.28 \pm 0.1"),
        (
            (for_planet(WASP_39).rescaled(replace(WASP_39, mass=0.3)),),
            r"rescaled them from a mass of $0.28\,",
        ),
    ],
)
def test_it_states_what_was_done_to_the_inputs(inputs, wanted):
    assert wanted in text_of(*inputs)


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        ("mass=0.28,radius=1.279", r"of $0.28\,M_\mathrm{J}$, a radius of $1.279\,R_\mathrm{J}$"),
        (
            "mass=8.63earth,mass_error=1.35earth,radius=2.61earth",
            r"of $8.63 \pm 1.35\,M_\oplus$, a radius of $2.61\,R_\oplus$",
        ),
        ("mass_limit=3earth,radius=1.1earth", r"below $3\,M_\oplus$, a radius of $1.1\,R_\oplus$"),
    ],
)
def test_a_planet_is_quoted_in_the_units_that_suit_it(given, wanted):
    assert wanted in planet_words(planet_of(f"{given},star_radius=0.9,temperature=700"))


def test_it_gives_the_chi_square_and_a_fixed_axis():
    found = tierra.fit(toy_grid(), DATA, **QUICK, priors={"other": 1})
    text = " ".join(methods.paragraph(found).split())
    assert rf"\chi^2 = {found.chi2:.1f}$ for 40 bins" in text
    assert "other: fixed at 1" in text


@pytest.mark.filterwarnings("ignore::tierra.Notice")
def test_a_computed_grid_names_its_free_gas_its_convention_and_its_line_lists(input_data, spectrum, tmp_path):
    model = tierra.PetitRadtrans(WASP_39, (2.85, 5.2), input_data, free="SO2", without="CH4")
    axes = {"log_metallicity": [0, 1], "carbon_to_oxygen": [0.5], "temperature": [900], "log_SO2": [-9, -8]}
    tierra.compute_grid(model, axes).write(tmp_path / "grid.nc")
    text = text_of(tierra.read_grid(tmp_path / "grid.nc"), spectrum.between(2.9, 5.15))
    wanted = [
        "exception was SO$_{2}$",
        "CH$_{4}$ was left out",
        "fixed sum of carbon and oxygen",
        "$T$ at 900 K",
    ]
    assert [words for words in wanted if words not in text] == []
    cited = ["Blain2024", "Cantera", "doi:10.0000/toy_H2O"]
    assert [key for key in cited if f"{{{key}," not in methods.bibliography(text)] == []


@pytest.mark.parametrize(("code", "is_picaso"), [("PICASO", True), ("my own", False)])
def test_only_picaso_s_models_are_called_so(code, is_picaso, tmp_path):
    for z in (0, 1, 2):
        write_picaso(tmp_path / archive_name(z), {"mh": z}, toy_depth(z), code=f'{{"spectrum": "{code}"}}')
    assert ("Batalha2019" in text_of(tierra.read_grid(tmp_path))) == is_picaso


def test_an_atmo_grid_is_cited_even_once_it_is_written_as_a_cube(tmp_path):
    for z in (0, 1, 2):
        np.savetxt(
            tmp_path / f"trans-eqpt_WASP-39_+{z}.0_model.txt", np.column_stack([WAVELENGTH, toy_depth(z)])
        )
    tierra.read_grid(tmp_path, pattern="trans-eqpt_WASP-39_{log_metallicity}_model.txt").write(
        tmp_path / "cube"
    )
    assert "Goyal2020" in text_of(tierra.read_grid(tmp_path / "cube"))


def test_a_stored_grid_from_easychem_still_cites_it():
    provenance = {
        "codes": {"petitRADTRANS": "3.4", "easychem": "2.1", "tierra": "0.1.0"},
        "opacities": {"H2O": {}},
    }
    text = " ".join(computed_words(provenance, ["log_metallicity", "temperature"]))
    assert "Molliere2017" in text
    assert "Cantera" not in text
