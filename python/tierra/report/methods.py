"""A methods paragraph in LaTeX, from the settings that a fit really used, and its references."""

import re
import textwrap
from collections.abc import Iterable
from importlib.resources import files

import numpy as np

import tierra
from tierra.fitting.results import Comparison, Fit, fits_of
from tierra.report import words
from tierra.report.latex import escaped, symbol_of, value_of
from tierra.report.names import given_names
from tierra.report.quantities import quantities, quoted

_NUISANCES = {
    "feature_scale": "the size of the spectral features",
    "cloud_level": "a grey cloud",
    "haze_slope": "a haze",
    "shift": "a wavelength shift",
    "dilution": "grey dilution",
    "spot_fraction": r"unocculted spots \citep{Rackham2018}",
    "facula_fraction": "unocculted faculae",
    "inflation": "underestimated errors",
}


def _listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _formulae(gases: Iterable[str]) -> str:
    return re.sub(r"\d+", r"$_{\g<0>}$", escaped(_listed([str(gas) for gas in gases])))


def _origin(fit: Fit) -> str:
    source = fit.problem.grid.source
    codes = source.provenance.get("codes", {})
    if "petitRADTRANS" not in codes:
        return (
            r" from PICASO \citep{Batalha2019}" if "PICASO" in (source.reading or {}).get("kind", "") else ""
        )
    gases = _formulae(source.provenance.get("opacities") or ["no gas"])
    missing = source.provenance.get("missing")
    return (
        rf", computed with petitRADTRANS {escaped(str(codes['petitRADTRANS']))} \citep{{Molliere2019}} for "
        r"isothermal atmospheres in chemical equilibrium \citep{LeiMolliere2024}, with the opacities of "
        f"{gases}{f' but not of {_formulae(missing)}' if missing else ''}"
    )


def _planet(fit: Fit) -> list[str]:
    planet = fit.problem.grid.source.planet
    if planet is None:
        return []
    return [
        rf"The models are for a mass of {planet.mass:.3g}\,$M_\mathrm{{J}}$, a radius of "
        rf"{planet.radius:.4g}\,$R_\mathrm{{J}}$ and a stellar radius of {planet.star_radius:.3g}\,$R_\odot$."
    ]


def _resolving_power(fit: Fit) -> float:
    """Of the first model's sampling, to two figures."""
    steps = np.diff(np.log(np.unique(fit.problem.grid.source.model(0)[0])))
    return float(f"{1 / np.median(steps):.2g}")


def _grid(fit: Fit) -> str:
    axes = [symbol_of(one) for one in quantities(fit) if one.parameter.name in fit.problem.grid.axes]
    return (
        rf"a grid of {len(fit.problem.grid.indices)} models over {_listed(axes)}, sampled at "
        rf"$R \approx {_resolving_power(fit):.0f}${_origin(fit)}"
    )


def _nuisances(fit: Fit) -> list[str]:
    free = {parameter.family for parameter in fit.model.free}
    groups = len(fit.model.data.groups)
    offsets = "a depth offset" if groups == 1 else f"{groups} independent depth offsets"
    allowed = [offsets, *(text for family, text in _NUISANCES.items() if family in free)]
    sentences = [f"We marginalised over {_listed(allowed)}."]
    if fit.model.family("discrepancy"):
        band = ", and for one absorption band that the grid may lack" if fit.model.band_centres.size else ""
        sentences.append(
            r"A Gaussian process \citep{KennedyOHagan2001} with a correlation length of "
            rf"{fit.settings.discrepancy_length:g} in $\ln\lambda$ allowed for missing physics{band}."
        )
    given = [
        escaped(f"{parameter.name.replace('_', ' ')} {parameter.describe()}")
        for parameter in fit.model.parameters
        if {parameter.name, parameter.family} & fit.settings.priors.keys()
    ]
    return [*sentences, f"We set these priors: {'; '.join(given)}."] if given else sentences


def _checks(fit: Fit) -> list[str]:
    r_hat = fit.summaries[fit.settings.target]["r_hat"]
    sentences = [
        rf"Parallel tempering gave {fit.effective_samples:.0f} effective samples, with "
        rf"$\widehat{{R}} = {r_hat:.2f}$ \citep{{Vehtari2021}}."
    ]
    if (test := fit.self_test) and test.truth.size:
        sentences.append(
            rf"For models held out of the grid, the {test.level * 100:g}\% interval held the truth in "
            f"{test.covered.sum()} of {test.truth.size} trials."
        )
    return sentences


def _finding(result: Fit | Comparison, fit: Fit) -> str:
    if result.reasons:
        causes = " ".join(words.REASONS[reason].meaning for reason in result.reasons)
        return f"The fit does not support a value. {escaped(causes)}"

    symbol = symbol_of(quantities(fit)[0])
    unit = escaped(f" {fit.model.free[0].unit}".rstrip())
    is_measured = result.constraint == "measurement"
    kind = "interval" if is_measured else result.constraint.replace("_", " ")
    found = (
        f"We find {symbol} {'= ' if is_measured else ''}{value_of(quoted(result.interval))}{unit} "
        rf"({result.settings.level * 100:g}\% {kind})"
    )
    if not fit.model_error.size:
        return f"{found}, which allows for no difference between this grid's code and the planet."
    origin = (
        "that we chose" if "given" in fit.model_error.parts else "calibrated on differences between codes"
    )
    return (
        f"{found}. This includes a model error of {fit.model_error.size:.2f}{unit} {origin}, without which "
        f"the result is {value_of(quoted(result.within_grid))}."
    )


def paragraph(result: Fit | Comparison) -> str:
    """It cites with natbib's `\\citep`."""
    fits = fits_of(result)
    data = fits[0].model.data
    has_covariance = any(spectrum.covariance is not None for spectrum in data.spectra)
    names = given_names(data)
    of_data = f" of {escaped(_listed(names))}" if names else ""
    sentences = [
        rf"We fitted {len(data)} bins{of_data} from {data.lower.min():.2f} to {data.upper.max():.2f}\,$\mu$m"
        rf"{', with their covariance,' if has_covariance else ''} using tierra {tierra.__version__} "
        rf"\citep{{tierra}}, which interpolated {'; and '.join(map(_grid, fits))}."
    ]
    if isinstance(result, Comparison):
        shares = _listed([f"{result.shares[fit.name]:.2f}" for fit in fits])
        sentences.append(f"The grids' posteriors were averaged, with shares of {shares}.")
    sentences += [*_planet(fits[0]), *_nuisances(fits[0]), *_checks(fits[0]), _finding(result, fits[0])]
    return textwrap.fill(" ".join(sentences), 100, break_long_words=False, break_on_hyphens=False) + "\n"


def bibliography(text: str) -> str:
    """Return the BibTeX of what `text` cites."""
    known = files("tierra.report").joinpath("references.bib").read_text(encoding="utf-8")
    cited = re.findall(r"\\citep\{(\w+)\}", text)
    entries = [entry for entry in known.strip().split("\n\n") if re.split("[{,]", entry)[1] in cited]
    return "\n\n".join(entries).replace("VERSION", tierra.__version__) + "\n"
