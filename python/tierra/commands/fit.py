"""`tierra fit`: from files to a directory of results."""

import warnings
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from tierra.arrays import PathLike
from tierra.atmosphere.folders import folder_of
from tierra.atmosphere.model import Atmosphere
from tierra.errors import InputError, Notice
from tierra.fitting.results import Verdict
from tierra.fitting.settings import Settings
from tierra.fitting.single import fit
from tierra.grid import Grid
from tierra.io.grids.reader import read_grid
from tierra.io.outputs import new_directory
from tierra.io.spectra.curves import read_star
from tierra.io.spectra.reader import read_spectrum
from tierra.io.stored import fit_settings, fits
from tierra.io.stored.fit_record import FitRecord, InputRecord, Inputs, result_record, spectrum_record
from tierra.io.stored.fit_request import AtmosphereRequest, FitRequest
from tierra.provenance import hash_file
from tierra.spectrum import Spectrum


@dataclass(frozen=True)
class Loaded:
    """A request whose files have been read."""

    models: list[Atmosphere | Grid]
    spectra: list[Spectrum]
    settings: Settings
    inputs: Inputs

    def fit(self, executor: Executor | None) -> Verdict:
        models = self.models if len(self.models) > 1 else self.models[0]
        return fit(models, self.spectra, executor=executor, **self.settings.options)


def _read_spectra(request: FitRequest) -> list[Spectrum]:
    whole = [read_spectrum(file.path, **file.options) for file in request.spectra]
    spectra = [
        file.window.applied_to(request.window.applied_to(spectrum))
        for file, spectrum in zip(request.spectra, whole, strict=True)
    ]
    for low, high in request.window.masks:
        if not any(low < spectrum.upper.max() and high > spectrum.lower.min() for spectrum in whole):
            raise InputError(f"the mask {low:g}:{high:g} lies outside the data; masks are in microns")
    return spectra


def _other_files(request: FitRequest) -> list[InputRecord]:
    values = [file.options.get(key) for file in request.spectra for key in fit_settings.PATH_KEYS]
    paths = [value for value in values if isinstance(value, str)]
    if request.star:
        paths.append(request.star.path)
    return [InputRecord(path=path, sha256=hash_file(Path(path))) for path in paths]


def _grid_record(grid: Grid) -> InputRecord:
    return cast(InputRecord, {**(grid.reading or {}), "models": len(grid), "sha256": grid.fingerprint()})


def _atmospheres(request: AtmosphereRequest) -> list[Atmosphere]:
    chemistries: list[Any] = request.chemistries
    return [Atmosphere(request.planet, request.opacities, one, **request.options) for one in chemistries]


def _within_tables(spectrum: Spectrum, air: Atmosphere) -> Spectrum:
    low, high = air.span
    beyond = int(np.sum((spectrum.lower < low) | (spectrum.upper > high)))
    if not 0 < beyond < len(spectrum):
        return spectrum
    message = (
        f"{spectrum.name}: the opacities cover {low:.4g} to {high:.4g} micron, so {beyond} of its bins "
        f"are left out"
    )
    warnings.warn(message, Notice, stacklevel=2)
    return spectrum.between(low, high)


def _settled(request: FitRequest) -> FitRequest:
    """The stored settings name the folder that was used, since the default one may change."""
    if request.atmosphere is None:
        return request
    opacities = str(folder_of(request.atmosphere.opacities))
    return replace(request, atmosphere=replace(request.atmosphere, opacities=opacities))


def load(request: FitRequest, executor: Executor | None) -> Loaded:
    if not request.grids and not request.atmosphere:
        raise InputError(
            "a fit needs a planet or a grid: give `planet=` with its mass, radius, star_radius and "
            "temperature, or `grid=`"
        )
    if not request.spectra:
        raise InputError(
            "a fit needs a spectrum: give `spectrum=`, or a [[spectrum]] table in the settings file"
        )
    spectra = _read_spectra(request)
    atmospheres = _atmospheres(request.atmosphere) if request.atmosphere else []
    if atmospheres:
        spectra = [_within_tables(spectrum, atmospheres[0]) for spectrum in spectra]
    grids = [read_grid(file.path, **file.options, executor=executor) for file in request.grids]
    settings = request.settings
    if request.star:
        settings = settings.replace(star=read_star(request.star.path, photosphere=request.star.temperature))
    inputs = {
        "grids": [_grid_record(grid) for grid in grids],
        "spectra": [spectrum_record(spectrum) for spectrum in spectra],
        "other": _other_files(request),
    }
    return Loaded([*atmospheres, *grids], spectra, settings, inputs)


def _write(folder: Path, result: Verdict, inputs: Inputs, figures: bool) -> FitRecord:
    from tierra.report import fit_page, fit_tables, latex, methods

    record = result_record(result, inputs)
    drawn: dict[str, bytes] = {}
    if figures:
        from tierra.report.fit_figures import draw_all

        drawn = draw_all(result, folder)
    paragraph = methods.paragraph(result)
    texts = {
        "summary.csv": fit_tables.summary_csv(result),
        "summary.tex": latex.table(result),
        "methods.tex": paragraph,
        "references.bib": methods.bibliography(paragraph),
        "spectrum.csv": fit_tables.spectrum_csv(result.ranked[0]),
        "report.html": fit_page.page(result, drawn, inputs, record["settings"] | record["versions"]),
    }
    return fits.write_result(folder, record, result, texts)


def write_fit(result: Verdict, output: PathLike, *, figures: bool = True) -> FitRecord:
    """Write the report, tables and samples of a fit made in Python. Only `run_fit` results can be replayed.

    Args:
        result: What `fit` returned.
        output: A new directory.
        figures: Whether to draw the figures.

    Returns:
        The content of `result.json`.

    Raises:
        InputError: If `output` exists or cannot be written.
    """
    if not isinstance(result, Verdict):
        raise InputError(f"write_fit takes what fit returns, not {result!r:.60}; a Detection has its .fits")
    spectra = result.ranked[0].model.data.spectra
    with new_directory(output) as folder:
        return _write(folder, result, {"spectra": [spectrum_record(item) for item in spectra]}, figures)


def fit_files(
    settings: PathLike | Mapping[str, Any], output: PathLike, figures: bool, executor: Executor | None
) -> tuple[Verdict, FitRecord]:
    with new_directory(output) as folder:
        if isinstance(settings, Mapping):
            request = fit_settings.request_of(settings, Path())
        else:
            request = fit_settings.read_request(settings)
        request = _settled(request)
        loaded = load(request, executor)
        result = loaded.fit(executor)
        fit_settings.write_request(folder / fits.SETTINGS_FILE, replace(request, settings=result.settings))
        return result, _write(folder, result, loaded.inputs, figures)


def run_fit(
    settings: PathLike | Mapping[str, Any],
    output: PathLike,
    *,
    figures: bool = True,
    executor: Executor | None = None,
) -> FitRecord:
    """Do what `tierra fit` does: read the files, fit, and write a result that can be replayed.

    Args:
        settings: A TOML file that names the planet or grids, spectra and options, or such a mapping.
        output: A new directory.
        figures: Whether to draw the figures.
        executor: Reads and bins the models, in place of this machine's cores.

    Returns:
        The content of `result.json`.

    Raises:
        InputError: If a setting or a file cannot be used, or `output` exists. Nothing is then written.
    """
    return fit_files(settings, output, figures, executor)[1]
