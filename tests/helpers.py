"""Small inputs that the tests write."""

import json

import h5py
import numpy as np
from scipy.io import netcdf_file

import tierra
from tierra import calibration
from tierra.fitting.settings import SWITCHES

BARE = dict.fromkeys(SWITCHES, False) | {"self_test": False, "model_error": 0}
WASP_39 = tierra.Planet(mass=0.28, radius=1.279, star_radius=0.932, temperature=1170)
WAVELENGTH = np.geomspace(6.0, 2.0, 400)
LOWER = np.linspace(2.5, 5.5, 41)[:-1]
UPPER = np.linspace(2.5, 5.5, 41)[1:]
CORRELATED = (4e-5) ** 2 * 0.4 ** np.abs(np.subtract.outer(np.arange(40), np.arange(40)))


def toy_depth(log_metallicity, other=0.0, wavelength=WAVELENGTH):
    """Two bands that grow with the two parameters, beside one that does not."""

    def band(centre):
        return 3e-4 * np.exp(-0.5 * ((wavelength - centre) / 0.15) ** 2)

    return 0.02 + 3 * band(2.8) + band(4.3) * (2 + log_metallicity) + band(3.4) * other


def toy_grid(metallicities=(-1, 0, 1, 2), others=(0, 1, 2), depth=toy_depth):
    nodes = [(z, other) for z in metallicities for other in others]
    parameters = dict(zip(("log_metallicity", "other"), np.array(nodes, float).T, strict=True))
    return tierra.Grid(parameters, WAVELENGTH, [depth(*node) for node in nodes])


def binned(depth):
    return tierra.kernels.bin_shifted(WAVELENGTH, depth, LOWER, UPPER, [0.0])[..., 0, :]


def in_memory(grid):
    return grid.model(0)[0], np.array([grid.model(at)[1] for at in range(len(grid))])


def part_of(grid, kept):
    wavelength, depth = in_memory(grid)
    parameters = {name: values[kept] for name, values in grid.parameters.items()}
    return tierra.Grid(parameters, wavelength, depth[kept])


def covers(fits, truth):
    return calibration.covers(fits.lower, fits.upper, truth, fits.constraint)


def planck(kelvins, microns):
    return microns**-5 / np.expm1(14387.77 / microns / kelvins)


def blackbody_star():
    temperatures = np.arange(3500, 6600, 250)
    microns = np.geomspace(0.9, 6.1, 600)
    return tierra.Star(microns, temperatures, planck(temperatures[:, None], microns), photosphere=5300)


def observe(depth, sigma=4e-5, seed=0, **options):
    return tierra.Spectrum(
        LOWER,
        UPPER,
        binned(depth) + sigma * np.random.default_rng(seed).standard_normal(LOWER.size),
        sigma,
        **options,
    )


def write_picaso(path, planet, depth=None, *, classic=False, wavelength=WAVELENGTH, **attributes):
    path.parent.mkdir(parents=True, exist_ok=True)
    arrays = {
        "wavelength": wavelength,
        "transit_depth": toy_depth(0, 0, wavelength) if depth is None else depth,
    }
    attributes = {"planet_params": json.dumps(planet), **attributes}
    if classic:
        with netcdf_file(path, "w") as file:
            file.createDimension("wavelength", wavelength.size)
            for name, values in arrays.items():
                file.createVariable(name, "d", ("wavelength",))[:] = values
            for name, value in attributes.items():
                setattr(file, name, value)
    else:
        with h5py.File(path, "w") as file:
            file.update(arrays)
            file.attrs.update(attributes)


def archive_name(log_metallicity=1.0, relative_ratio=1.0, tint=100, heat=0.5):
    chemistry = f"mh_{log_metallicity:+.1f}_CO_{relative_ratio}"
    return f"profile_eq_planet_{tint}_grav_4.5_{chemistry}_sm_0.0486_v_{heat}_.nc"


def edit_json(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


def with_band(grid, centre, heights=(1e-4, 3e-4, 6e-4)):
    """Return the grid with a further axis: the height of a band that it lacked."""
    wavelength = grid.model(0)[0]
    band = np.exp(-0.5 * (np.log(wavelength / centre) / 0.012) ** 2)
    depths = [grid.model(at)[1] + height * band for height in heights for at in range(len(grid))]
    parameters = {name: np.tile(values, len(heights)) for name, values in grid.parameters.items()}
    return tierra.Grid(parameters | {"height": np.repeat(heights, len(grid))}, wavelength, depths)
