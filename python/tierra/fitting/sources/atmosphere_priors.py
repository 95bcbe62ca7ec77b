"""An atmosphere's parameters with their default priors, and the quantities that follow from them."""

import math
from dataclasses import replace
from typing import Any

from tierra.atmosphere.parameters import LIMITS, UNITS, applies, usual_kelvins
from tierra.axis_names import MOLECULAR_WEIGHT
from tierra.fitting.inputs.priors import Normal, Parameter
from tierra.fitting.model_error import LIGHTEST
from tierra.planet import Planet

# No gas shows below this log mixing ratio.
ABSENT = -12.0
# A warmer planet may have atomic hydrogen at 1 mbar.
_DISSOCIATING_KELVIN = 1300
# Quenched gas imitates equilibrium, at too high a metallicity, over much of its prior. So half of the
# prior is set aside for equilibrium, which makes the odds 3 to 1.
_CHEMISTRY = Parameter(
    "chemistry", 0, 2, categories=("equilibrium", "quenched"), may_be_absent=True, is_sampled_apart=True
)


def _parameter(name: str, low: float, high: float, **more: Any) -> Parameter:
    limits = more.pop("limits", LIMITS[name])
    return Parameter(name, low, high, limits, unit=UNITS.get(name, ""), **more)


def _mass(planet: Planet) -> Parameter:
    if planet.mass is None:
        return _parameter("mass", *planet.possible_masses, log_origin=0.0)
    mass = _parameter("mass", planet.mass, planet.mass, limits=(0.1 * planet.mass, 4 * planet.mass))
    error = planet.relative_mass_error * planet.mass
    return mass.with_prior(Normal(planet.mass, error)) if error else mass


def _metallicity(planet: Planet) -> Parameter:
    """A smaller planet has less gas to dilute its solids. Known planets scatter by less than this."""
    typical = min(0.8 - 2 * math.log10(planet.radius), 2.3)
    return _parameter("log_metallicity", -1.2, 3.5, normal=Normal(round(typical, 1), 1.1), is_main=True)


def _temperature(planet: Planet) -> Parameter:
    """Thin air that radiates in balance is at 0.84 of the equilibrium temperature."""
    kelvin = planet.temperature
    normal = Normal(round(0.85 * kelvin), round(0.17 * kelvin))
    limits = (kelvin / 5, 2.5 * kelvin)
    return _parameter("temperature", *usual_kelvins(planet), limits=limits, normal=normal, is_main=True)


def _gas(gas: str) -> Parameter:
    return Parameter(f"log_{gas}", ABSENT, 0.0, is_main=True)


def parameters_of(planet: Planet, chemistry: str, free_gases: list[str]) -> list[Parameter]:
    """The gases come last, where the kernel looks for them."""
    kelvin = planet.temperature
    parameters = [
        _metallicity(planet),
        _CHEMISTRY,
        _parameter("carbon_to_oxygen", 0.1, 1.3, is_main=True),
        # At 10 bar a planet is warmer than its equilibrium temperature, and its own heat may add much.
        _parameter(
            "quench_temperature", min(max(700, 1.1 * kelvin), 3000), min(max(2000, 1.7 * kelvin), 4000)
        ),
        _parameter("co2_quench_temperature", 600, 1200),
        _temperature(planet),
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
