"""`tierra demo`: every job, on the embedded stand-ins."""

import shutil
from dataclasses import replace
from pathlib import Path

from tierra import example, kernels
from tierra.arrays import FloatArray, Json, PathLike
from tierra.commands.audit import run_audit, write_grid_bundles
from tierra.commands.fit import Wishes, Written, fit_files
from tierra.commands.prepare import prepare
from tierra.commands.protocol import run_protocol
from tierra.errors import InputError
from tierra.example import planets
from tierra.io.documents import write_json
from tierra.io.outputs import new_directory
from tierra.io.spectra.reader import read_spectrum
from tierra.io.stored.bundles import write_bundle
from tierra.io.stored.fit_request import InputFile
from tierra.io.stored.fit_settings import read_request, write_request
from tierra.io.stored.fits import SETTINGS_FILE
from tierra.io.stored.prepared import read_prepared
from tierra.protocol.draws import UNSHIFTED
from tierra.protocol.prepared import PreparedGrid
from tierra.report.protocol_figure import draw_summary

_INTERIOR_LABELS = [-0.5, 0.0, 0.5, 1.0, 1.5]
_OBSERVED_STATE = {
    "log_metallicity": 1.0,
    "carbon_to_oxygen": 0.458,
    "tint": 200.0,
    "heat_redistribution": 0.5,
}
_WRONG_FAMILY_STATE = {"log_metallicity": 1.7, "carbon_to_oxygen": 0.458, "tint": 100.0, "logkzz": 7.0}
_NOISE_SEED = 1
_EXAMPLE_FILES = (
    example.EQUILIBRIUM,
    example.DISEQUILIBRIUM,
    example.CLOUDY,
    example.SPECTRUM,
    example.NOTICE,
)


def _noisy_state(grid: PreparedGrid, wanted: Json) -> tuple[Json, FloatArray]:
    index = next(at for at, state in enumerate(grid.states) if wanted.items() <= state.items())
    return grid.states[index], grid.spectra[index, UNSHIFTED] + grid.sigma * kernels.standard_normal(
        grid.sigma.size, seed=_NOISE_SEED
    )


def _audit_cases(folder: Path, equilibrium: Path, disequilibrium: Path) -> Json:
    grid = read_prepared(equilibrium)
    centres = (grid.edges[1:] + grid.edges[:-1]) / 2
    (state, on_grid) = _noisy_state(grid, _OBSERVED_STATE)
    (wrong_state, wrong_family) = _noisy_state(read_prepared(disequilibrium), _WRONG_FAMILY_STATE)
    interior = write_grid_bundles(
        equilibrium,
        folder / "interior-panel",
        labels=_INTERIOR_LABELS,
        seed=_NOISE_SEED + 1,
        exclude=[state["id"]],
    )
    full = write_grid_bundles(equilibrium, folder / "full-panel")
    cases = {
        "interior": (interior, centres, on_grid, state["sha256"]),
        "wrong-family": (interior, centres, wrong_family, wrong_state["sha256"]),
        "full": (full, centres, read_spectrum(example.SPECTRUM).depth, None),
        "shifted-centres": (interior, centres + 0.001, on_grid, state["sha256"]),
    }
    outcomes: Json = {}
    for name, (panel, wavelength, depth, fingerprint) in cases.items():
        observation = write_bundle(
            folder / f"observation-{name}",
            "observation",
            dataset_id=f"demo-{name}",
            source=f"stand-in observation for the {name} case",
            state_fingerprints=[fingerprint] if fingerprint else None,
            wavelength_microns=wavelength,
            observation=depth,
            sigma=grid.sigma,
        )
        try:
            outcomes[name] = run_audit(
                panel["support"],
                panel["calibration"],
                panel["validation"],
                observation,
                folder / f"{name}.json",
            )
        except InputError as error:
            outcomes[name] = {"rejected": str(error)}
    return outcomes


def _case(report: Json) -> Json:
    if "rejected" in report:
        return report
    return {key: report[key] for key in ("decision", "reasons", "score_calibration")}


def _design(outcomes: Json) -> Json:
    return {
        "version": 1,
        "grids": (
            "stand-ins that ship with tierra; every state and outcome is exposed, so none is fresh evidence"
        ),
        "interior_panel": (
            "A software-path example, chosen for its outcome: its labels, away from the support's "
            "boundary, and its noise seed were picked so that the accept path runs. It does not qualify "
            "the full support."
        ),
        "interior_labels": _INTERIOR_LABELS,
        "full_panel": "Every calibration and validation state, under the same rule.",
        "cases": {name: _case(report) for name, report in outcomes.items()},
    }


def _fit_atmosphere(folder: Path) -> Written:
    """The stand-in opacities make the spectra too."""
    opacities = example.write_opacities(folder / "example" / "opacities")
    planets.write_planets(folder / "example", opacities)
    spectrum = folder / "example" / "g395h.csv"
    files = {
        "planet": planets.GIANT.planet,
        "opacities": opacities,
        "gases": example.GASES,
        "spectrum": spectrum,
    }
    found = fit_files(files, folder / "atmosphere", Wishes(), None)
    # The folder gets its final name only later, so the settings name their files from where they lie.
    path = folder / "atmosphere" / SETTINGS_FILE
    request = read_request(path)
    assert request.atmosphere
    atmosphere = replace(request.atmosphere, opacities="../example/opacities")
    write_request(path, replace(request, atmosphere=atmosphere, spectra=[InputFile("../example/g395h.csv")]))
    return found


def demo(output: PathLike) -> Json:
    """Fit an atmosphere and a grid, and run the protocol and four audits, all on stand-ins.

    Args:
        output: A new directory.

    Returns:
        The reports under `atmosphere`, `fit`, `protocol` and `audits`, and the `atmosphere_truth` and the
        `truth` behind the two spectra.

    Raises:
        InputError: If `output` exists or cannot be written.
    """
    return run_demo(output)[1]


def run_demo(output: PathLike) -> tuple[tuple[Written, Written], Json]:
    with new_directory(output) as folder:
        (folder / "example").mkdir()
        for path in _EXAMPLE_FILES:
            shutil.copyfile(path, folder / "example" / path.name)
        atmosphere = _fit_atmosphere(folder)
        files = {"grid": example.EQUILIBRIUM, "spectrum": example.SPECTRUM}
        fitted = fit_files(files, folder / "fit", Wishes(), None)
        prepared = [folder / "prepared" / grid.stem for grid in (example.EQUILIBRIUM, example.DISEQUILIBRIUM)]
        for path in prepared:
            prepare(example.FOLDER / f"{path.name}.nc", example.SPECTRUM, path, family="custom")
        report = run_protocol(prepared[0], folder / "protocol", external_grid=prepared[1])
        draw_summary(report, folder / "protocol.png")
        audits = _audit_cases(folder / "audit", *prepared)
        write_json(folder / "demo-design.json", _design(audits))
    fits = {
        "atmosphere": atmosphere.record,
        "atmosphere_truth": planets.GIANT.truth,
        "fit": fitted.record,
        "truth": example.TRUTH,
    }
    return (atmosphere, fitted), fits | {"protocol": report, "audits": audits}
