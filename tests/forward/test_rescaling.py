"""Planets, and one planet's grid for another."""

import astropy.units as u
import numpy as np
import pytest

import tierra
from benchmarks import truths
from helpers import WASP_39, covers, in_memory
from tierra import InputError, Planet, example

PLANET = "mass=0.69,radius=1.38,star_radius=1.16,temperature=1200"


def test_a_planet_takes_quantities():
    given = Planet(
        mass=89 * u.earthMass, radius=91438 * u.km, star_radius=0.932 * u.solRad, temperature=1170 * u.K
    )
    assert [given.mass, given.radius] == pytest.approx([0.28, 1.279], rel=1e-3)
    assert given.gravity == pytest.approx(4.24, abs=0.01)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"mass": 89}, "Jupiter masses"),
        ({"radius": 14.3}, "Jupiter radii"),
        ({"star_radius": 6.5e8}, "solar radii"),
        ({"temperature": 1.17}, "kelvin"),
        ({"mass": 1 * u.km}, "km"),
    ],
)
def test_an_implausible_planet_is_refused_with_the_unit(change, message):
    with pytest.raises(InputError, match=message):
        Planet(**vars(WASP_39) | change)


def test_rescaling_gives_the_other_planet_s_own_models():
    rescaled = in_memory(truths.prt_grid().rescaled(truths.HD_209458, WASP_39))[1]
    own = in_memory(truths.prt_grid("hd209458b"))[1]
    assert np.median((rescaled - own).std(axis=1) / own.std(axis=1)) < 0.06


def test_there_and_back_changes_nothing(grid):
    there = grid.rescaled(Planet(mass=1, radius=1, star_radius=0.7, temperature=1100))
    np.testing.assert_allclose(there.rescaled(grid.planet).model(5)[1], grid.model(5)[1], rtol=1e-12)


def test_a_planet_that_the_grid_s_chemistry_does_not_suit_is_refused(grid):
    with pytest.raises(InputError, match="cannot serve a planet at 500 K"):
        grid.rescaled(Planet(**vars(WASP_39) | {"temperature": 500}))
    with pytest.raises(InputError, match="check its radius"):
        grid.rescaled(WASP_39, source=Planet(**vars(WASP_39) | {"star_radius": 1.3}))


def test_the_command(tmp_path, command):
    assert (
        command("grid", "--from", example.EQUILIBRIUM, "--planet", PLANET, "--output", tmp_path / "g.nc")[0]
        == 0
    )
    written = tierra.read_grid(tmp_path / "g.nc")
    assert written.planet.mass == 0.69
    assert written.model(0)[1].mean() == pytest.approx(written.planet.depth, rel=0.02)
    bare = ("grid", "--from", truths.DATA / "prt_wasp39b.nc", "--output", tmp_path / "h.nc", "--planet")
    assert "--from-planet" in command(*bare, PLANET)[1]
    assert "lacks temperature" in command(*bare, PLANET.rpartition(",")[0])[1]
    assert "does not apply" in command(*bare, PLANET, "--without", "CO2")[1]


def test_picaso_s_files_name_their_planet(reference_data):
    planet = tierra.read_grid(next((reference_data / "published/picaso").glob("profile*"))).planet
    assert [planet.mass, planet.radius, planet.star_radius] == [0.28, 1.279, 0.932]
    assert planet.temperature == pytest.approx(1125, abs=2)


def test_the_generic_atmo_grid_is_recognised_and_takes_the_planet_s_gravity(reference_data):
    generic = tierra.read_grid(reference_data / "published/atmo_generic")
    assert generic.parameters["temperature"].tolist() == [400, 1500]
    sizes = []
    for mass in (0.5, 1.0):
        wavelength, depth = generic.rescaled(Planet(**vars(WASP_39) | {"mass": mass})).model(0)
        sizes.append(np.nanstd(depth[wavelength > 1]))
    wavelength, depth = generic.model(0)
    radius_ratio = 1.279 / generic.planet.radius
    gravity = Planet(**vars(WASP_39) | {"mass": 1}).gravity
    assert sizes[1] == pytest.approx(
        np.nanstd(depth[wavelength > 1]) * 5 / gravity * radius_ratio / 0.932**2, rel=0.05
    )
    assert sizes[0] == pytest.approx(2 * sizes[1], rel=0.03)


def test_the_atmo_grid_rescaled_covers_another_code_s_truths(reference_data, spectrum):
    data = spectrum.between(*truths.SHARED_RANGE)
    known = truths.prt_truths()
    found = tierra.fit_many(truths.atmo_grid().rescaled(WASP_39), data, known.observed(data, seed=0))
    assert found.accepted.sum() > 50
    assert covers(found, known.log_metallicity)[found.accepted].mean() >= 0.87
