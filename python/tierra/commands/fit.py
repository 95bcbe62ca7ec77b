"""`tierra fit`: from files to a directory of results."""

from collections.abc import Mapping
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

import numpy as np

from tierra.arrays import Json, PathLike
from tierra.errors import InputError, about
from tierra.fitting.record import fits_of, result_record, settings_record
from tierra.fitting.results import Comparison, Fit
from tierra.fitting.run import fit
from tierra.fitting.settings import Normal, Star
from tierra.grid import Grid
from tierra.io import fit_settings
from tierra.io.curves import read_stellar_table
from tierra.io.documents import write_json
from tierra.io.grids import read_grid
from tierra.io.outputs import new_directory
from tierra.io.samples import write_samples
from tierra.io.spectra import read_spectrum
from tierra.provenance import hash_file, hash_values, source_state, versions
from tierra.spectrum import Spectrum

SETTINGS_FILE = "fit.toml"


def read_star(path: PathLike, *, photosphere: float) -> Star:
    """Read a table with a wavelength column and a flux column for each temperature, named by its kelvins."""
    table = read_stellar_table(path)
    with about(path):
        return Star(*table, photosphere=photosphere)


def _trimmed(spectrum: Spectrum, entry: Json, description: Json) -> Spectrum:
    for source in (description, entry):
        spectrum = spectrum.between(*source["range"]) if "range" in source else spectrum
        for low, high in source.get("mask", []):
            spectrum = spectrum.mask(low, high)
    return spectrum


def _prior(name: str, given: Any) -> Any:
    if not isinstance(given, dict):
        return given
    if given.keys() != {"mean", "sd"}:
        raise InputError(f"a Gaussian prior for {name} needs exactly mean and sd")
    return Normal(**given)


def _spectrum_record(spectrum: Spectrum) -> Json:
    record: Json = {"name": spectrum.name, "bins_fitted": len(spectrum)}
    if reading := spectrum.reading:
        record |= {
            "path": reading.path,
            "sha256": reading.sha256,
            "reading": reading.summary,
            "rows_dropped": reading.rows_dropped,
        }
    return record | {
        "data_sha256": hash_values(spectrum.lower, spectrum.upper, spectrum.depth, spectrum.sigma)
    }


def read_inputs(
    description: Json, executor: Executor | None
) -> tuple[Grid | list[Grid], list[Spectrum], Json, Json]:
    """Return the grid or grids, spectra and options for `fit`, and a record of every input with its hash."""
    for name in ("grid", "spectrum"):
        if not description[name]:
            raise InputError(
                f"a fit needs a {name}: give --{name}, or a [[{name}]] table in the settings file"
            )
    entries = description["spectrum"]
    whole = [
        read_spectrum(
            entry["path"], **{key: entry[key] for key in fit_settings.SPECTRUM_OPTIONS if key in entry}
        )
        for entry in entries
    ]
    spectra = [_trimmed(spectrum, entry, description) for spectrum, entry in zip(whole, entries, strict=True)]
    for low, high in description.get("mask", []):
        if not any(low < spectrum.upper.max() and high > spectrum.lower.min() for spectrum in whole):
            raise InputError(f"the mask {low:g}:{high:g} lies outside the data; masks are in microns")
    grids = [read_grid(**entry, executor=executor) for entry in description["grid"]]
    options = {
        key: value for key, value in description.items() if key not in ("grid", "spectrum", "range", "mask")
    }
    options["priors"] = {name: _prior(name, given) for name, given in description.get("priors", {}).items()}
    extras = [
        entry.get(key) for entry in description["spectrum"] for key in fit_settings.PATH_KEYS if key != "path"
    ]
    if star := description.get("star"):
        options["star"] = read_star(star["path"], photosphere=star["temperature"])
        extras.append(star["path"])
    inputs = {
        "grids": [
            {**(grid.reading or {}), "models": len(grid), "sha256": grid.fingerprint()} for grid in grids
        ],
        "spectra": [_spectrum_record(spectrum) for spectrum in spectra],
        "other": [
            {"path": path, "sha256": hash_file(Path(path))} for path in extras if isinstance(path, str)
        ],
    }
    return grids if len(grids) > 1 else grids[0], spectra, options, inputs


def _write_samples(path: Path, result: Fit) -> None:
    shape = result.chain_log_likelihood.shape
    posterior = {name: np.ascontiguousarray(draws.reshape(shape).T) for name, draws in result.samples.items()}
    write_samples(
        path,
        {"posterior": posterior, "sample_stats": {"log_likelihood_total": result.chain_log_likelihood.T}},
    )


def _write(folder: Path, result: Fit | Comparison, inputs: Json, figures: bool) -> Json:
    from tierra.report import fit_page, fit_tables

    record = result_record(result) | {"inputs": inputs, "versions": versions(), "source": source_state()}
    fits = fits_of(result)
    for rank, item in enumerate(fits, start=1):
        record["grids"][item.name]["samples"] = "samples.nc" if rank == 1 else f"samples-{rank}.nc"
        _write_samples(folder / record["grids"][item.name]["samples"], item)
    texts = {
        "summary.csv": fit_tables.summary_csv(record),
        "summary.tex": fit_tables.summary_latex(record),
        "spectrum.csv": fit_tables.spectrum_csv(fits[0]),
    }
    drawn: dict[str, bytes] = {}
    if figures:
        from tierra.report.fit_figures import draw_all

        drawn = draw_all(result, folder)
    for name, text in (texts | {"report.html": fit_page.page(record, drawn)}).items():
        (folder / name).write_bytes(text.encode(errors="replace"))
    record["files"] = {path.name: hash_file(path) for path in sorted(folder.iterdir())}
    write_json(folder / "result.json", record)
    return record


def write_fit(result: Fit | Comparison, output: PathLike, *, figures: bool = True) -> Json:
    """Write a result of `fit` to the new directory `output`. Only `run_fit` results can be replayed."""
    with new_directory(output) as folder:
        return _write(
            folder,
            result,
            {"spectra": [_spectrum_record(item) for item in fits_of(result)[0].model.data.spectra]},
            figures,
        )


def run_fit(
    settings: PathLike | Mapping[str, Any],
    output: PathLike,
    *,
    figures: bool = True,
    executor: Executor | None = None,
) -> Json:
    """Fit what a TOML file, or a mapping of the same form, describes. Return the content of `result.json`."""
    with new_directory(output) as folder:
        description = (
            fit_settings.check_description(dict(settings), Path())
            if isinstance(settings, Mapping)
            else fit_settings.read_description(settings)
        )
        grids, spectra, options, inputs = read_inputs(description, executor)
        result = fit(grids, spectra, executor=executor, **options)
        fit_settings.write_description(folder / SETTINGS_FILE, description | settings_record(result.settings))
        return _write(folder, result, inputs, figures)
