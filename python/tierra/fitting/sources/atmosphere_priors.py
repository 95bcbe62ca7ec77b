"""An atmosphere's parameters with their default priors, and the quantities that follow from them."""

from dataclasses import replace
from typing import Any

import numpy as np

from tierra.atmosphere.parameters import LIMITS, UNITS, applies, usual_kelvins
from tierra.fitting.inputs.priors import Normal, Parameter
from tierra.fitting.model_error import LIGHTEST
from tierra.planet import EARTH_RADIUS, Planet

MOLECULAR_WEIGHT = "mean_molecular_weight"
# No gas shows below this log mixing ratio.
ABSENT = -12.0
# A warmer planet may have atomic hydrogen at 1 mbar.
_DISSOCIATING_KELVIN = 1300


def _parameter(name: str, low: float, high: float, **more: Any) -> Parameter:
    limits = more.pop("limits", LIMITS[name])
    return Parameter(name, low, high, limits, unit=UNITS.get(name, ""), **more)


def _mass(planet: Planet) -> Parameter:
    if planet.mass is None:
        return _parameter("mass", *planet.possible_masses, log_origin=0.0)
    mass = _parameter("mass", planet.mass, planet.mass, limits=(0.1 * planet.mass, 4 * planet.mass))
    error = planet.relative_mass_error * planet.mass
    return mass.with_prior(Normal(planet.mass, error)) if error else mass


def _least_metallicity(planet: Planet) -> float:
    """A small planet's gas gains metals from its solids, so it is no poorer than a metal-poor star."""
    return round(float(np.interp(planet.radius / EARTH_RADIUS, (4, 9), (-0.3, -1.2))), 1)


def _gas(gas: str) -> Parameter:
    return Parameter(f"log_{gas}", ABSENT, 0.0, is_main=True)


def parameters_of(planet: Planet, chemistry: str, free_gases: list[str]) -> list[Parameter]:
    """The gases come last, where the kernel looks for them."""
    kelvin = planet.temperature
    parameters = [
        _parameter("log_metallicity", _least_metallicity(planet), 3.5, is_main=True),
        Parameter("chemistry", 0, 2, categories=("equilibrium", "quenched")),
        _parameter("carbon_to_oxygen", 0.1, 1.3, is_main=True),
        # At 10 bar a planet is warmer than its equilibrium temperature, and its own heat may add much.
        _parameter(
            "quench_temperature", min(max(700, 1.1 * kelvin), 3000), min(max(2000, 1.7 * kelvin), 4000)
        ),
        _parameter("temperature", *usual_kelvins(planet), limits=(kelvin / 5, 2.5 * kelvin), is_main=True),
        _parameter("temperature_gradient", -0.03, 0.15),
        _mass(planet),
        _parameter("log_cloud_top", -6, 1, limits=(-6.5, 1), is_main=True),
        _parameter("clear_fraction", 0, 0.8, may_be_absent=True),
        _parameter("log_haze", -6, 2, may_be_absent=True),
        _parameter("haze_slope", -6, 0),
        _parameter("heavy_background", 0, 1, may_be_absent=True),
    ]
    if chemistry != "free":
        parameters.append(_parameter("log_loss_pressure", -8, -1, may_be_absent=True))
    gases = [replace(_gas(gas), may_be_absent=True) for gas in free_gases]
    return [parameter for parameter in parameters if applies(parameter.name, chemistry)] + gases


def derived_of(planet: Planet, chemistry: str, other_gases: list[str]) -> list[Parameter]:
    elements = [
        _parameter("log_metallicity", *LIMITS["log_metallicity"], is_main=True),
        _parameter("carbon_to_oxygen", 0, 2, limits=(0, 2), is_main=True),
    ]
    lightest = 1.0 if planet.temperature > _DISSOCIATING_KELVIN else LIGHTEST
    weight = Parameter(MOLECULAR_WEIGHT, lightest, 65, unit="amu", is_main=True)
    return [*(elements if chemistry == "free" else []), *map(_gas, other_gases), weight]
