"""An atmosphere's parameters: their names, units and limits. The priors are in `tierra.fitting.sources`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tierra.arrays import FloatArray, in_unit
from tierra.atmosphere.columns import LIGHT, QUOTED_BAR, Columns, Recipe
from tierra.atmosphere.gases import SOLAR, molar_mass
from tierra.errors import InputError
from tierra.planet import Planet

UNITS = {
    "log_metallicity": "dex",
    "temperature": "K",
    "temperature_gradient": "per decade",
    "quench_temperature": "K",
    "co2_quench_temperature": "K",
    "mass": "Jupiter masses",
    "log_cloud_top": "log10 bar",
    "log_loss_pressure": "log10 bar",
    "log_haze": "log10 cm2/g",
}
LIMITS = {
    "log_metallicity": (-2.0, 4.0),
    "carbon_to_oxygen": (0.05, 2.0),
    "quench_temperature": (300.0, 4000.0),
    "co2_quench_temperature": (300.0, 4000.0),
    "log_loss_pressure": (-9.0, 1.0),
    "heavy_background": (0.0, 1.0),
    "temperature": (20.0, 10_000.0),
    "temperature_gradient": (-0.3, 0.3),
    "mass": (1e-5, 100.0),
    "log_cloud_top": (-6.5, 3.0),
    "clear_fraction": (0.0, 1.0),
    "log_haze": (-12.0, 6.0),
    "haze_slope": (-12.0, 2.0),
}
CONVENTIONS = {
    "temperature": "at 1 mbar; isothermal unless there is a temperature_gradient",
    "chemistry": "equilibrium with condensates and a cold trap; solar abundances of Asplund et al. 2009",
    "carbon_to_oxygen": "varied at a fixed sum of carbon and oxygen",
    "radius": "each model's mean depth over its wavelengths is the planet's",
    "log_cloud_top": "log10 of the pressure in bar below which the atmosphere is opaque",
    "log_GAS": "log10 of a volume mixing ratio that is the same at all pressures",
}
CLOUD_TOPS = [-5.0, -4.0, -3.0, -2.0, -1.0, 1.0]
LIMB_TEMPERATURES = (0.5, 1.4)
"""As shares of the equilibrium temperature."""

_ONLY_FOR = {
    "log_metallicity": ("equilibrium", "quenched", "either"),
    "carbon_to_oxygen": ("equilibrium", "quenched", "either"),
    "quench_temperature": ("quenched", "either"),
    "co2_quench_temperature": ("quenched", "either"),
    "chemistry": ("either",),
    "heavy_background": ("free",),
}
_QUANTITY_UNITS = {name: unit for name, unit in UNITS.items() if unit == "K"} | {"mass": "jupiterMass"}
# Nodes are closest where the spectrum changes fastest: where metals raise the molecular weight, where carbon
# takes the last free oxygen, and at low temperatures, where methane takes over from CO.
_METALLICITIES = [-1.0, -0.5, 0.0, 0.5, 1.0, 1.4, 1.8, 2.2, 2.6, 3.0]
_RATIOS = [0.1, 0.25, 0.45, 0.65, 0.78, 0.9, 1.0, 1.2]
_QUENCH_TEMPERATURES = [800.0, 1000.0, 1200.0, 1400.0, 1600.0, 2000.0]
_ABUNDANCES = [-9.0, -7.0, -6.0, -5.0, -4.0, -3.0]
# The geopotential at the column's top may be this share of that which would free the gas.
_MOST_UNBOUND = 2 / 3
# Mixing ratios may sum above one by what rounding does.
LARGEST_SUM = 1.0001
_BESIDE_PROFILES = ("mass", "log_cloud_top", "clear_fraction", "log_haze", "haze_slope")


def usual_kelvins(planet: Planet) -> tuple[float, float]:
    return LIMB_TEMPERATURES[0] * planet.temperature, LIMB_TEMPERATURES[1] * planet.temperature


def grid_axes(
    planet: Planet, chemistry: str, free: list[str], *, cloud_top: bool = False
) -> dict[str, list[float]]:
    axes = {
        "log_metallicity": _METALLICITIES,
        "carbon_to_oxygen": _RATIOS,
        "temperature": np.round(np.geomspace(*usual_kelvins(planet), 9)).tolist(),
        "quench_temperature": _QUENCH_TEMPERATURES,
    }
    if chemistry == "either":
        del axes["quench_temperature"]
    if cloud_top:
        axes["log_cloud_top"] = CLOUD_TOPS
    suited = {name: list(nodes) for name, nodes in axes.items() if applies(name, chemistry)}
    return suited | {f"log_{gas}": list(_ABUNDANCES) for gas in free}


def applies(name: str, chemistry: str) -> bool:
    return chemistry in _ONLY_FOR.get(name, (chemistry,))


def _within(name: str, given: Any, low: float, high: float) -> FloatArray:
    values = in_unit(name, given, _QUANTITY_UNITS.get(name, ""))
    if not values.size or not low <= values.min() <= values.max() <= high:
        raise InputError(f"{name} must be from {low:g} to {high:g}, not {given!r:.60}")
    return values


def _shared_shape(shapes: Mapping[str, tuple[int, ...]]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*shapes.values())
    except ValueError:
        listing = ", ".join(f"{name} {shape}" for name, shape in shapes.items() if shape)
        raise InputError(f"the arrays' shapes do not agree: {listing}") from None


def _require_possible(total: FloatArray | float) -> None:
    if np.max(total) > LARGEST_SUM:
        raise InputError(f"the mixing ratios sum to {np.max(total):.4g}, which is above one")


def checked(
    given: Mapping[str, Any], planet: Planet, chemistry: str, gases: list[str]
) -> tuple[dict[str, FloatArray], tuple[int, ...]]:
    """Return a call's values, each as one row, and the shape that they share."""
    limits = {name: ends for name, ends in LIMITS.items() if applies(name, chemistry)}
    limits |= {f"log_{gas}": (-np.inf, 0.0) for gas in (*gases, "N2")}
    defaults = {"temperature": planet.temperature}
    if chemistry != "free":
        defaults |= {"log_metallicity": 0.0, "carbon_to_oxygen": SOLAR["C"] / SOLAR["O"]}
    named = {name: value for name, value in given.items() if value is not None}
    values = {}
    for name, value in (defaults | named).items():
        if name not in limits:
            raise InputError(f"with {chemistry} chemistry there is no {name}; there are {', '.join(limits)}")
        values[name] = _within(name, value, *limits[name])
    shape = _shared_shape({name: value.shape for name, value in values.items()})
    rows = {name: np.full(shape, value).ravel() for name, value in values.items()}
    _require_possible(sum(10**row for name, row in rows.items() if name not in LIMITS))
    return rows, shape


def given_columns(
    planet: Planet,
    recipe: Recipe,
    temperature: Any,
    mixing_ratios: Mapping[str, Any],
    others: Mapping[str, Any],
) -> tuple[Columns, tuple[int, ...]]:
    """Return columns with a user's own profiles, and the shape of their arrays without the levels."""
    for names, known in ((mixing_ratios, recipe.species), (others, _BESIDE_PROFILES)):
        if unknown := set(names) - set(known):
            raise InputError(f"there is no {min(unknown)!r}; there are {', '.join(known)}")
    kelvins = _within("temperature", temperature, *LIMITS["temperature"])
    ratios = {gas: _within(gas, ratio, 0, 1) for gas, ratio in mixing_ratios.items()}
    scalars = {name: _within(name, value, *LIMITS[name]) for name, value in others.items()}
    shapes = {"the levels": recipe.bars.shape, "temperature": kelvins.shape}
    shapes |= {gas: ratio.shape for gas, ratio in ratios.items()}
    whole = _shared_shape(shapes | {name: (*value.shape, 1) for name, value in scalars.items()})

    def rows(profile: FloatArray | float) -> FloatArray:
        return np.broadcast_to(profile, whole).reshape(-1, whole[-1])

    total = sum(ratios.values())
    _require_possible(total)
    values, _ = checked(
        {name: rows(value[..., None])[:, 0] for name, value in scalars.items()}, planet, "free", []
    )
    columns = recipe.columns({name: np.resize(row, len(rows(0.0))) for name, row in values.items()})
    columns.kelvins[:] = rows(kelvins)
    columns.molar_masses[:] = 0
    for gas, profile in columns.ratios.items():
        profile[:] = rows(ratios.get(gas, 0) + LIGHT.get(gas, 0) * np.maximum(1 - total, 0))
        columns.molar_masses[:] += profile * molar_mass(gas)
    require_bound(planet, columns, recipe.bars)
    return columns, whole[:-1]


def require_bound(planet: Planet, columns: Columns, bars: FloatArray) -> None:
    above = bars < QUOTED_BAR
    heights = (columns.kelvins / columns.molar_masses)[:, above].mean(axis=1) / columns.scalar("mass")
    if heights.max() * planet.height_per_kelvin * np.log(QUOTED_BAR / bars[0]) > _MOST_UNBOUND:
        raise InputError("so hot and light an atmosphere is not bound to the planet")
