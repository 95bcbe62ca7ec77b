"""`tierra fit`: from files to a directory of results."""

import warnings
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from tierra.arrays import PathLike, as_integer
from tierra.atmosphere.folders import folder_of
from tierra.atmosphere.model import Atmosphere
from tierra.errors import InputError, Notice
from tierra.fitting.findings.gathered import Findings, findings_of
from tierra.fitting.results import Verdict
from tierra.fitting.settings import Settings
from tierra.fitting.single import fit
from tierra.grid import Grid
from tierra.io.grids.reader import read_grid
from tierra.io.outputs import new_directory
from tierra.io.spectra.reader import read_spectrum
from tierra.io.stars.reader import read_star, star_hash
from tierra.io.stored import fit_settings, fits
from tierra.io.stored.fit_record import FitRecord, InputRecord, Inputs, result_record, spectrum_record
from tierra.io.stored.fit_request import AtmosphereRequest, FitRequest
from tierra.provenance import hash_file
from tierra.spectrum import Spectrum
from tierra.tasks import announce


@dataclass(frozen=True)
class Loaded:
    """A request whose files have been read."""

    models: list[Atmosphere | Grid]
    spectra: list[Spectrum]
    settings: Settings
    inputs: Inputs

    def fit(self, executor: Executor | None) -> Verdict:
        if any(isinstance(models, Atmosphere) for models in self.models):
            announce("fitting the atmosphere")
        models = self.models if len(self.models) > 1 else self.models[0]
        return fit(models, self.spectra, executor=executor, **self.settings.options)


@dataclass(frozen=True)
class Wishes:
    """What to write. None of it changes the fit."""

    figures: bool = True
    figure_bins: int | None = None
    fit_only: bool = False

    def __post_init__(self) -> None:
        if self.figure_bins is not None:
            as_integer("`figure_bins=`", self.figure_bins, 2)


@dataclass(frozen=True)
class Written:
    result: Verdict
    findings: Findings | None
    record: FitRecord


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
    hashes = [(value, hash_file(Path(value))) for value in values if isinstance(value, str)]
    if star := request.star:
        hashes.append((star.path, star_hash(Path(star.path), star.temperature, star.gravity)))
    return [InputRecord(path=path, sha256=sha256) for path, sha256 in hashes]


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
    if star := request.star:
        settings = settings.replace(
            star=read_star(star.path, photosphere=star.temperature, gravity=star.gravity)
        )
    inputs = {
        "grids": [_grid_record(grid) for grid in grids],
        "spectra": [spectrum_record(spectrum) for spectrum in spectra],
        "other": _other_files(request),
    }
    return Loaded([*atmospheres, *grids], spectra, settings, inputs)


def _write(folder: Path, result: Verdict, inputs: Inputs, wishes: Wishes) -> Written:
    from tierra.report import fit_page, fit_tables, latex, methods

    findings = None if wishes.fit_only else findings_of(result)
    record = result_record(result, inputs, findings)
    drawn: dict[str, bytes] = {}
    if wishes.figures:
        from tierra.report.fit_figures import draw_all

        drawn = draw_all(result, findings, folder, wishes.figure_bins)
    paragraph = methods.paragraph(result, findings)
    texts = {
        "summary.csv": fit_tables.summary_csv(result),
        **latex.tables(result, findings),
        "methods.tex": paragraph,
        "references.bib": methods.bibliography(paragraph),
        "spectrum.csv": fit_tables.spectrum_csv(result.ranked[0]),
        "report.html": fit_page.page(
            result, findings, drawn, inputs, record["settings"] | record["versions"]
        ),
    }
    if findings:
        texts["detections.csv"] = fit_tables.detections_csv(findings.detections)
        texts["exclusion.csv"] = fit_tables.exclusion_csv(findings.exclusion)
    return Written(result, findings, fits.write_result(folder, record, result, texts))


def write_fit(
    result: Verdict,
    output: PathLike,
    *,
    figures: bool = True,
    figure_bins: int | None = None,
    fit_only: bool = False,
) -> FitRecord:
    """Write the report, tables and samples of a fit made in Python. Only `run_fit` results can be replayed.

    Args:
        result: What `fit` returned.
        output: A new directory.
        figures: Whether to draw the figures.
        figure_bins: About how many points the spectrum's figures show; by default the signal decides.
        fit_only: Whether to skip an atmosphere's detections, exclusions and test of the star.

    Returns:
        The content of `result.json`.

    Raises:
        InputError: If `output` exists or cannot be written.
    """
    if not isinstance(result, Verdict):
        raise InputError(f"write_fit takes what fit returns, not {result!r:.60}; a Detection has its .fits")
    spectra = result.ranked[0].model.data.spectra
    wishes = Wishes(figures, figure_bins, fit_only)
    with new_directory(output) as folder:
        return _write(folder, result, {"spectra": [spectrum_record(item) for item in spectra]}, wishes).record


def fit_files(
    settings: PathLike | Mapping[str, Any], output: PathLike, wishes: Wishes, executor: Executor | None
) -> Written:
    with new_directory(output) as folder:
        if isinstance(settings, Mapping):
            request = fit_settings.request_of(settings, Path())
        else:
            request = fit_settings.read_request(settings)
        request = _settled(request)
        loaded = load(request, executor)
        result = loaded.fit(executor)
        fit_settings.write_request(folder / fits.SETTINGS_FILE, replace(request, settings=result.settings))
        return _write(folder, result, loaded.inputs, wishes)


def run_fit(
    settings: PathLike | Mapping[str, Any],
    output: PathLike,
    *,
    figures: bool = True,
    figure_bins: int | None = None,
    fit_only: bool = False,
    executor: Executor | None = None,
) -> FitRecord:
    """Do what `tierra fit` does: read the files, fit, and write a result that can be replayed.

    Args:
        settings: A TOML file that names the planet or grids, spectra and options, or such a mapping.
        output: A new directory.
        figures: Whether to draw the figures.
        figure_bins: About how many points the spectrum's figures show; by default the signal decides.
        fit_only: Whether to skip an atmosphere's detections, exclusions and test of the star.
        executor: Reads and bins the models, in place of this machine's cores.

    Returns:
        The content of `result.json`.

    Raises:
        InputError: If a setting or a file cannot be used, or `output` exists. Nothing is then written.
    """
    return fit_files(settings, output, Wishes(figures, figure_bins, fit_only), executor).record
