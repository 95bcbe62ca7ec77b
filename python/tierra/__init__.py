"""Exoplanet metallicities from transmission spectra and model grids, with intervals that cover."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from tierra import example, kernels
    from tierra.audit.decision import Criteria
    from tierra.commands.audit import run_audit, write_grid_bundles
    from tierra.commands.demo import demo
    from tierra.commands.fetch import fetch
    from tierra.commands.fit import read_star, run_fit, write_fit
    from tierra.commands.inspect import inspect
    from tierra.commands.prepare import prepare
    from tierra.commands.protocol import run_protocol
    from tierra.commands.replay import replay
    from tierra.errors import InputError
    from tierra.fitting.run import fit, fit_many
    from tierra.fitting.settings import Normal, Settings, Star
    from tierra.grid import Grid
    from tierra.io.bundles import write_bundle
    from tierra.io.grids import read_grid
    from tierra.io.spectra import read_spectrum
    from tierra.spectrum import Spectrum

# Names load on first use, so that `tierra --help` does not wait for NumPy.
_HOMES = {
    "Criteria": "audit.decision",
    "Grid": "grid",
    "InputError": "errors",
    "Normal": "fitting.settings",
    "Settings": "fitting.settings",
    "Spectrum": "spectrum",
    "Star": "fitting.settings",
    "demo": "commands.demo",
    "fetch": "commands.fetch",
    "fit": "fitting.run",
    "fit_many": "fitting.run",
    "inspect": "commands.inspect",
    "prepare": "commands.prepare",
    "read_grid": "io.grids",
    "read_spectrum": "io.spectra",
    "read_star": "commands.fit",
    "replay": "commands.replay",
    "run_audit": "commands.audit",
    "run_fit": "commands.fit",
    "run_protocol": "commands.protocol",
    "write_bundle": "io.bundles",
    "write_fit": "commands.fit",
    "write_grid_bundles": "commands.audit",
}

__all__ = [
    "Criteria",
    "Grid",
    "InputError",
    "Normal",
    "Settings",
    "Spectrum",
    "Star",
    "demo",
    "example",
    "fetch",
    "fit",
    "fit_many",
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
