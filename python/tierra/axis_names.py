"""What the name of a grid's axis says of its meaning."""

import re

from tierra.arrays import AnyArray
from tierra.lattice import is_categorical

METALLICITY = "log_metallicity"
CARBON_TO_OXYGEN = "carbon_to_oxygen"
MOLECULAR_WEIGHT = "mean_molecular_weight"
# No grid reaches 10,000 times solar, so a larger value is not a logarithm.
LARGEST_LOG_METALLICITY = 4.0
# From here on a C/O is more likely a multiple of the solar one.
_LARGEST_ABSOLUTE_RATIO = 2.0
_ALIASES = {
    METALLICITY: r"log(10)?_?\(?(metallicity|met|z|m_?/?h|fe_?/?h)\)?|\[(m|fe)/h\]",
    "metallicity": r"metallicity|metal|met|z|m_?/?h|fe_?/?h",
    CARBON_TO_OXYGEN: r"carbon_to_oxygen|cto_absolute",
    "co": r"(c[_/-]?o|cto|ctoo|c_to_o|c2o)(_?ratio|_relative)?",
    "heat_redistribution": r"heat_redis",
}
_MOLECULES = "H2O|CO2|CH4|NH3|H2S|SO2|HCN|C2H2|C2H4|C2H6|OCS|CS2|PH3|N2O|SiO|TiO|VO|FeH|DMS|Na|H-"
# In small letters these could be something else, as `log_co` could be a C/O.
_ONLY_IN_CAPITALS = "CO|K|N2|O2|O3|OH|SO"
_ABUNDANCE = re.compile(rf"(?i:log(10)?[_ ]?(x|vmr)?_?)\(?((?i:{_MOLECULES})|{_ONLY_IN_CAPITALS})\)?")


def alias_of(name: str) -> str:
    """Return tierra's name for it; `metallicity` and `co` where the name leaves the scale open."""
    return next((alias for alias, form in _ALIASES.items() if re.fullmatch(form, name.lower())), name)


def standard_name(name: str, values: AnyArray) -> str:
    """Return `log_metallicity` or `carbon_to_oxygen` if the name and the values leave no doubt of it."""
    if is_categorical(values):
        return name
    alias = alias_of(name)
    if alias == "metallicity" and values.min() <= 0 and values.max() <= LARGEST_LOG_METALLICITY:
        return METALLICITY
    is_absolute = "rel" not in name.lower() and values.min() >= 0 and values.max() < _LARGEST_ABSOLUTE_RATIO
    if alias == "co" and is_absolute:
        return CARBON_TO_OXYGEN
    return alias if alias in (METALLICITY, CARBON_TO_OXYGEN) else name


def is_abundance(name: str) -> bool:
    """Return whether it is the logarithm of a gas's mixing ratio, as `log_SO2` is."""
    return bool(_ABUNDANCE.fullmatch(name)) and alias_of(name) != METALLICITY


def is_of_mixing(name: str) -> bool:
    """Return whether a grid with such a parameter is out of chemical equilibrium."""
    return bool(re.search(r"k_?zz|quench|eddy", name.lower()))


def is_temperature(name: str) -> bool:
    """Return whether it is the temperature of the planet's limb, or its equilibrium one."""
    return bool(re.fullmatch(r"t(emp(erature)?)?(_?(eq|iso|limb|k))?", name.lower()))


def is_of_limb(name: str) -> bool:
    """Return whether such a temperature is the limb's."""
    return "eq" not in name.lower()
