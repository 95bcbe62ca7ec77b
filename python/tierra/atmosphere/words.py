"""An atmosphere in words for a paper, whether it was fitted or a grid was computed from it."""

import re
from collections.abc import Collection, Mapping

from tierra.arrays import Json
from tierra.atmosphere.columns import FRAGILE
from tierra.planet import Planet, usual_units
from tierra.prose import escaped, formula, listed

STAND_IN = "stand-in"
"""The line list in the names of the tables that `tierra.example` computes."""
_DOI = re.compile(r"10\.\d{4,9}/[\w./()-]+", re.ASCII)


def dois_in(text: str) -> list[str]:
    return [doi.rstrip(".") for doi in _DOI.findall(text)]


def _equilibrium(codes: Json) -> str:
    """A stored grid may have been computed with easyCHEM."""
    if "cantera" not in codes:
        return r"Equilibrium was that of easyCHEM \citep{Molliere2017,LeiMolliere2024}."
    return (
        rf"Equilibrium was tabulated with Cantera {escaped(str(codes['cantera']))} \citep{{Cantera}} and "
        r"NASA's data \citep{McBride1993}, with condensation of silicate, Na$_2$S, KCl and the oxides of "
        "Ti and V, and a cold trap for water."
    )


def _chemistry(provenance: Json, parameters: Collection[str]) -> list[str]:
    """`parameters` are the names of those that the models have, be they free or fixed."""
    gases = provenance.get("gases") or provenance["opacities"]
    free = [formula(gas) for gas in gases if f"log_{gas}" in parameters]
    if provenance.get("chemistry") == "free":
        heavy = r", with a share of N$_2$" if "heavy_background" in parameters else ""
        sentences = [
            rf"Each gas had a mixing ratio of its own, the same at all pressures, in a background of "
            rf"H$_2$ and He{heavy}."
        ]
    else:
        exceptions = "exceptions were" if len(free) > 1 else "exception was"
        exception = (
            f" The {exceptions} {listed(free)}, set freely and the same at all pressures." if free else ""
        )
        state = "in chemical equilibrium"
        if "quench_temperature" in parameters:
            coolest = "a second free one" if "co2_quench_temperature" in parameters else r"1000\,K"
            state = (
                r"quenched: its molecules were those of equilibrium at 10\,bar and a free temperature, "
                rf"and CO$_2$ kept in balance with CO and H$_2$O down to {coolest}"
            )
        if "chemistry" in parameters:
            state = f"either in chemical equilibrium or {state}"
        sentences = [
            f"The gas was {state}.{exception}",
            _equilibrium(provenance["codes"]),
            r"The metallicity scales all elements heavier than helium alike from the Sun's "
            r"\citep{Asplund2009}, and C/O then divides a fixed sum of carbon and oxygen.",
        ]
    lost = [formula(gas) for gas in FRAGILE if gas in gases and f"log_{gas}" not in parameters]
    if lost and "log_loss_pressure" in parameters:
        sentences.append(
            rf"To mimic photochemistry, the mixing ratio of {listed(lost)} fell as $P^2$ at pressures below "
            r"$P_\mathrm{loss}$."
        )
    return sentences


def _structure(parameters: Collection[str]) -> str:
    temperature = "was isothermal"
    if "temperature_gradient" in parameters:
        temperature = (
            r"had a temperature at 1\,mbar, and a gradient in its logarithm from $10^{-5}$ to 0.1\,bar"
        )
    aerosols = []
    if "log_cloud_top" in parameters:
        aerosols.append(
            f"{'a possibly patchy' if 'clear_fraction' in parameters else 'an'} opaque cloud deck"
        )
    if "log_haze" in parameters:
        aerosols.append(r"a haze whose opacity, given at 1\,$\mu$m, is a power of the wavelength")
    return f"The atmosphere {temperature}. It {f'had {listed(aerosols)}' if aerosols else 'was clear'}."


def _opacities(provenance: Json) -> str:
    gases = []
    for gas, table in provenance["opacities"].items():
        keys = ",".join(f"doi:{doi}" for doi in dois_in(str(table.get("doi"))))
        gases.append(formula(gas) + (rf" \citep{{{keys}}}" if keys else ""))
    without = provenance.get("without") or []
    if "H-" in provenance.get("gases", ()) and "H-" not in without:
        gases.append(r"H$^-$ \citep{John1988,Gray2005}")
    text = f"The models have the opacities of {listed(gases)}"
    if missing := provenance.get("missing"):
        text += f", but not of {listed(map(formula, missing))}"
    if without:
        text += f"; that of {listed(map(formula, without))} was left out on purpose"
    if any(STAND_IN in str(table.get("file")) for table in provenance["opacities"].values()):
        text += ". These opacities are rough stand-ins, and support no scientific claim"
    return f"{text}."


def planet_words(planet: Planet) -> str:
    units = usual_units(planet.typical_mass)
    mass = "an unknown mass"
    if planet.mass is not None:
        error = rf" \pm {planet.mass_error / units.mass:.3g}" if planet.mass_error else ""
        mass = rf"a mass of ${planet.mass / units.mass:.4g}{error}\,M_{units.subscript}$"
    elif planet.mass_limit is not None:
        mass = rf"a mass below ${planet.mass_limit / units.mass:.4g}\,M_{units.subscript}$"
    radius = rf"${planet.radius / units.radius:.4g}\,R_{units.subscript}$"
    return rf"{mass}, a radius of {radius} and a stellar radius of ${planet.star_radius:.4g}\,R_\odot$"


def is_ours(provenance: Json) -> bool:
    codes = provenance.get("codes")
    return isinstance(codes, dict) and "tierra" in codes and "opacities" in provenance


def computed_words(provenance: Json, parameters: Collection[str]) -> list[str]:
    """Of a grid that tierra computed."""
    code = "tierra's transit model"
    if version := provenance["codes"].get("petitRADTRANS"):
        code = rf"petitRADTRANS {escaped(str(version))} \citep{{Molliere2019,Blain2024}}"
    return [
        f"We computed them with {code}.",
        _structure(parameters),
        *_chemistry(provenance, parameters),
        _opacities(provenance),
    ]


def fitted_words(
    provenance: Json, parameters: Collection[str], planet: Planet, power: float, short: Mapping[str, str]
) -> str:
    """`short` has the tables that end inside the planet's temperatures."""
    sentences = [
        rf"We computed a transmission spectrum for each sample, from correlated-$k$ tables at $R \approx "
        rf"{float(f'{power:.2g}'):.0f}$, for {planet_words(planet)}.",
        _structure(parameters),
        *_chemistry(provenance, parameters),
        _opacities(provenance),
    ]
    if short:
        sentences.append(
            f"The tables of {listed(map(formula, short))} end within the temperatures that were allowed, and "
            "their last values were used beyond."
        )
    if provenance["chemistry"] == "free":
        sentences.append(
            "The ratios could not sum above one. The metallicity is the gas's (C+O)/H, in dex above the "
            r"Sun's \citep{Asplund2009}."
        )
    else:
        sentences.append("A mixing ratio that follows from the chemistry is no detection of its gas.")
    return " ".join([*sentences, r"Mixing ratios and the molecular weight are quoted at 1\,mbar."])
