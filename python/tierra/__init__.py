"""What an exoplanet's atmosphere is made of, from its transmission spectrum, with intervals that cover."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from tierra import example, kernels
    from tierra.atmosphere.model import Atmosphere
    from tierra.audit.decision import Criteria
    from tierra.commands.audit import run_audit, write_grid_bundles
    from tierra.commands.demo import demo
    from tierra.commands.fetch import fetch
    from tierra.commands.fit import run_fit, write_fit
    from tierra.commands.grid import compute_grid
    from tierra.commands.inspect import inspect
    from tierra.commands.prepare import prepare
    from tierra.commands.protocol import run_protocol
    from tierra.commands.replay import replay
    from tierra.errors import InputError, Notice
    from tierra.fitting.detection import Detection, compare
    from tierra.fitting.findings.exclusion import Exclusion, exclude
    from tierra.fitting.findings.gases import Detections, detect
    from tierra.fitting.findings.star import StarEvidence, weigh_star
    from tierra.fitting.forecasting import Forecast, forecast
    from tierra.fitting.inputs.priors import Normal
    from tierra.fitting.many import ManyFits, fit_many
    from tierra.fitting.posterior.interval import Interval
    from tierra.fitting.results import Comparison, Fit
    from tierra.fitting.settings import FitOptions, Settings
    from tierra.fitting.single import fit
    from tierra.forward.petitradtrans import PetitRadtrans
    from tierra.grid import Grid
    from tierra.io.grids.reader import read_grid
    from tierra.io.spectra.reader import read_spectrum
    from tierra.io.stars.reader import read_star
    from tierra.io.stored.bundles import write_bundle
    from tierra.planet import Planet
    from tierra.spectrum import Spectrum
    from tierra.star import Star

# Names load on first use, so that `tierra --help` does not wait for NumPy.
_HOMES = {
    "Atmosphere": "atmosphere.model",
    "Comparison": "fitting.results",
    "Criteria": "audit.decision",
    "Detection": "fitting.detection",
    "Detections": "fitting.findings.gases",
    "Exclusion": "fitting.findings.exclusion",
    "Fit": "fitting.results",
    "FitOptions": "fitting.settings",
    "Forecast": "fitting.forecasting",
    "Grid": "grid",
    "InputError": "errors",
    "Interval": "fitting.posterior.interval",
    "ManyFits": "fitting.many",
    "Normal": "fitting.inputs.priors",
    "Notice": "errors",
    "PetitRadtrans": "forward.petitradtrans",
    "Planet": "planet",
    "Settings": "fitting.settings",
    "Spectrum": "spectrum",
    "Star": "star",
    "StarEvidence": "fitting.findings.star",
    "compare": "fitting.detection",
    "compute_grid": "commands.grid",
    "demo": "commands.demo",
    "detect": "fitting.findings.gases",
    "exclude": "fitting.findings.exclusion",
    "fetch": "commands.fetch",
    "fit": "fitting.single",
    "fit_many": "fitting.many",
    "forecast": "fitting.forecasting",
    "inspect": "commands.inspect",
    "prepare": "commands.prepare",
    "read_grid": "io.grids.reader",
    "read_spectrum": "io.spectra.reader",
    "read_star": "io.stars.reader",
    "replay": "commands.replay",
    "run_audit": "commands.audit",
    "run_fit": "commands.fit",
    "run_protocol": "commands.protocol",
    "weigh_star": "fitting.findings.star",
    "write_bundle": "io.stored.bundles",
    "write_fit": "commands.fit",
    "write_grid_bundles": "commands.audit",
}

__all__ = [
    "Atmosphere",
    "Comparison",
    "Criteria",
    "Detection",
    "Detections",
    "Exclusion",
    "Fit",
    "FitOptions",
    "Forecast",
    "Grid",
    "InputError",
    "Interval",
    "ManyFits",
    "Normal",
    "Notice",
    "PetitRadtrans",
    "Planet",
    "Settings",
    "Spectrum",
    "Star",
    "StarEvidence",
    "compare",
    "compute_grid",
    "demo",
    "detect",
    "example",
    "exclude",
    "fetch",
    "fit",
    "fit_many",
    "forecast",
    "inspect",
    "kernels",
    "prepare",
    "read_grid",
    "read_spectrum",
    "read_star",
    "replay",
    "run_audit",
    "run_fit",
    "run_protocol",
    "weigh_star",
    "write_bundle",
    "write_fit",
    "write_grid_bundles",
]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"tierra.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"tierra.{name}")
    raise AttributeError(f"module 'tierra' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
