import hashlib
import io
import json
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tierra
from helpers import edit_json
from reference.audit import audit as oracle
from tierra import InputError

ROLES = ("support", "calibration", "validation", "observation")
LABELS = np.arange(9) / 4


def write_bundles(folder, seed=0, sigma=0.02, nuisances=0, truth=1.0, labelled=LABELS[2:-2]):
    rng = np.random.default_rng(seed)
    x = np.linspace(1, 2, 24)
    shared = {"wavelength_microns": x}
    errors = np.full(24, sigma)
    spectra = LABELS[:, None] * np.sin(9 * x)
    arrays = {
        "support": {
            "spectra": spectra[:, None] * np.linspace(1, 0.98, nuisances)[:, None] if nuisances else spectra,
            "labels": LABELS,
        }
    }
    for role in ROLES[1:3]:
        labels = rng.choice(labelled, 30)
        arrays[role] = {
            "observations": labels[:, None] * np.sin(9 * x) + sigma * rng.standard_normal((30, 24)),
            "sigma": errors,
            "labels": labels,
        }
    arrays["observation"] = {
        "observation": truth * np.sin(9 * x) + 0.8 * sigma * rng.standard_normal(24),
        "sigma": errors,
    }
    return [
        tierra.write_bundle(folder / role, role, dataset_id=role, source="test", **shared, **arrays[role])
        for role in ROLES
    ], arrays


def options(folders):
    return [word for role, folder in zip(ROLES, folders, strict=True) for word in (f"--{role}", folder)]


def npy(array):
    np.save(stream := io.BytesIO(), array, allow_pickle=True)
    return stream.getvalue()


def rehash(folder):
    edit_json(
        folder / "manifest.json",
        lambda m: m.update(data_sha256=hashlib.sha256((folder / "data.npz").read_bytes()).hexdigest()),
    )


def rewrite(folder, extra=(), **changes):
    """Replace members, by arrays or raw bytes, and make the manifest's hash agree."""
    with np.load(folder / "data.npz") as stored:
        members = dict(stored) | changes
    with zipfile.ZipFile(folder / "data.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, value in [*members.items(), *extra]:
            if value is not None:
                archive.writestr(f"{name}.npy", value if isinstance(value, bytes) else npy(value))
    rehash(folder)


@pytest.mark.parametrize("nuisances", [0, 3])
def test_the_audit_matches_an_independent_one(tmp_path, nuisances):
    decisions = set()
    for seed, sigma in enumerate([0.02, 0.02, 0.05, 0.3, 0.5, 0.8, 2.0]):
        folders, arrays = write_bundles(
            tmp_path / str(seed), seed, sigma, nuisances, labelled=LABELS if seed == 1 else LABELS[2:-2]
        )
        report = tierra.run_audit(*folders)
        threshold, *expected = oracle(*arrays.values())
        counts = report["score_calibration"]["validation"]
        assert report["score_calibration"]["threshold"] == pytest.approx(threshold, abs=1e-9)
        assert [counts["accepted"], counts["accepted_covered"], report["decision"]] == expected
        decisions.add(report["decision"])
    assert len(decisions) == 2


@pytest.mark.parametrize(
    ("case", "reasons"),
    [
        ({"truth": 2.0}, ["observation_interval_touches_support_boundary"]),
        ({"truth": 1.1}, ["observation_score_above_calibrated_threshold"]),
        ({"labelled": LABELS[2:-2] + 0.005}, ["validation_accepted_coverage_below_floor"]),
        ({"labelled": LABELS[:2]}, ["validation_acceptance_below_floor"]),
        (
            {"sigma": 1.0},
            [
                "validation_acceptance_below_floor",
                "validation_accepted_coverage_below_floor",
                "observation_interval_above_width_cap",
            ],
        ),
    ],
)
def test_each_reason_is_given_with_a_remedy(tmp_path, command, case, reasons):
    status, printed = command(
        "audit", *options(write_bundles(tmp_path, **case)[0]), "--output", tmp_path / "r.json"
    )
    assert status == 0
    assert printed.count("Remedy:") == len(reasons)
    assert json.loads((tmp_path / "r.json").read_text())["reasons"] == reasons


def test_the_observation_changes_no_calibration_and_gets_its_grid_cell(tmp_path):
    first, second = (
        tierra.run_audit(*write_bundles(tmp_path / str(truth), truth=truth)[0]) for truth in (1.0, 7.0)
    )
    assert first["score_calibration"] == second["score_calibration"]
    assert (first["observation"]["grid_cell"], second["observation"]["grid_cell"]) == (
        [0.875, 1.125],
        [1.875, 2],
    )


def lying_header():
    np.lib.format.write_array_header_1_0(
        stream := io.BytesIO(), {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    )
    return stream.getvalue() + bytes(64)


def manifest_change(**changes):
    return lambda folder: edit_json(folder / "manifest.json", lambda m: m.update(changes))


def borrow(key):
    def change(folder):
        other = json.loads((folder.parent / "calibration/manifest.json").read_text())[key]
        manifest_change(**{key: other})(folder)

    return change


def link(folder):
    (folder / "data.npz").rename(folder / "real.npz")
    (folder / "data.npz").symlink_to(folder / "real.npz")


REJECTIONS = {
    "share the dataset_id": borrow("dataset_id"),
    "share the source_fingerprint": borrow("source_fingerprint"),
    "overlap in 30 state_ids": borrow("state_ids"),
    "overlap in 30 state_fingerprints": borrow("state_fingerprints"),
    "does not match data_sha256": borrow("data_sha256"),
    "role must be 'validation'": borrow("role"),
    "state_ids must be distinct": manifest_change(state_ids=["a"] * 30),
    "64 lowercase hex": manifest_change(source_fingerprint="A" * 64),
    "wavelength_unit must be 'micron'": manifest_change(wavelength_unit="nm"),
    "spectral_quantity must be": manifest_change(spectral_quantity="flux"),
    "data_file must be": manifest_change(data_file="../calibration/data.npz"),
    "newer than": manifest_change(schema_version=2),
    "differ in wavelength_microns": lambda f: rewrite(f, wavelength_microns=np.linspace(1, 2, 24) + 1e-15),
    "strictly increasing": lambda f: rewrite(f, wavelength_microns=np.ones(24)),
    "differ in sigma": lambda f: rewrite(f, sigma=np.full(24, 0.021)),
    "sigma must be positive": lambda f: rewrite(f, sigma=np.zeros(24)),
    "not object": lambda f: rewrite(f, labels=np.full(30, None)),
    "not complex128": lambda f: rewrite(f, labels=np.ones(30, complex)),
    "non-finite": lambda f: rewrite(f, labels=np.full(30, np.inf)),
    "labels has shape": lambda f: rewrite(f, labels=np.ones(29)),
    "duplicate member": lambda f: rewrite(f, [("labels", np.ones(30))]),
    "extra members": lambda f: rewrite(f, notes=np.ones(1)),
    "missing members": lambda f: rewrite(f, labels=None),
    "header that declares": lambda f: rewrite(f, observations=lying_header()),
    "header above the limit": lambda f: rewrite(f, labels=b"\x93NUMPY\x02\x00\xff\xff\xff\x7f"),
    "compression bomb": lambda f: rewrite(f, observations=np.zeros((30, 10**5))),
    "symbolic link": link,
}


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("message", REJECTIONS)
def test_each_rejection(tmp_path, command, message):
    folders = write_bundles(tmp_path)[0]
    REJECTIONS[message](folders[2])
    status, printed = command("audit", *options(folders), "--output", tmp_path / "r.json")
    assert status == 2
    assert message in printed
    assert sorted(tmp_path.iterdir()) == sorted(folders)


def test_too_few_states_bad_criteria_and_an_existing_output(tmp_path, command):
    words = ["audit", *options(write_bundles(tmp_path)[0]), "--output", tmp_path / "r.json"]
    assert "30 states, but needs at least 31" in command(*words, "--minimum-states", "31")[1]
    assert "score_quantile must be" in command(*words, "--score-quantile", "nan")[1]
    (tmp_path / "r.json").write_text("mine")
    assert "already exists" in command(*words)[1]
    assert (tmp_path / "r.json").read_text() == "mine"


@pytest.mark.skipif(sys.platform != "linux", reason="needs an address-space limit")
def test_a_bomb_is_refused_under_a_memory_cap(tmp_path):
    folders = write_bundles(tmp_path)[0]
    rewrite(folders[0], spectra=None)
    with (
        zipfile.ZipFile(folders[0] / "data.npz", "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("spectra.npy", "w") as member,
    ):
        np.lib.format.write_array_header_1_0(
            member, {"descr": "<f8", "fortran_order": False, "shape": (9, 700_000, 24)}
        )
        for _ in range(700):
            member.write(bytes(9 * 1000 * 24 * 8))
    rehash(folders[0])
    words = [
        "sh",
        "-c",
        'ulimit -v 1000000; exec "$@"',
        "sh",
        sys.executable,
        "-m",
        "tierra",
        "audit",
        *options(folders),
        "--output",
        tmp_path / "r",
    ]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert "compression bomb" in done.stderr


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(2) | st.floats(max_value=0), st.lists, max_leaves=3
)


@given(st.data())
def test_mutated_bundles_are_refused_or_mean_the_same(data):
    with tempfile.TemporaryDirectory() as name:
        folders = write_bundles(Path(name))[0]
        expected = tierra.run_audit(*folders)
        folder = data.draw(st.sampled_from(folders))
        kind = data.draw(st.sampled_from(["drop", "replace", "bytes", "rehashed bytes"]))
        if "bytes" in kind:
            content = bytearray((folder / "data.npz").read_bytes())
            content[data.draw(st.integers(-400, 400))] ^= data.draw(st.integers(1, 255))
            (folder / "data.npz").write_bytes(content)
            if kind != "bytes":
                rehash(folder)
        else:
            key = data.draw(st.sampled_from(sorted(json.loads((folder / "manifest.json").read_text()))))
            edit_json(
                folder / "manifest.json",
                lambda m: m.pop(key) if kind == "drop" else m.update({key: data.draw(JSON_VALUES)}),
            )
        try:
            report = tierra.run_audit(*folders)
        except InputError:
            return
        # Only a zip field that carries no data, such as a date, may change unnoticed.
        assert kind == "rehashed bytes"
        assert report | {"inputs": 0} == expected | {"inputs": 0}


def test_replay_allows_rounding_and_nothing_more(tmp_path, command):
    folders = write_bundles(tmp_path)[0]
    tierra.run_audit(*folders, report := tmp_path / "r.json", criteria=tierra.Criteria(score_quantile=0.8))
    for step, status in ((5e-10, 0), (2e-9, 2)):
        edit_json(report, lambda r, step=step: r["observation"].update(mean=1 + step))
        assert command("replay", report, *options(folders))[0] == status
    edit_json(
        report,
        lambda r: (r["observation"].update(mean=1), r["score_calibration"]["validation"].update(accepted=1)),
    )
    assert "validation.accepted is 1" in command("replay", report, *options(folders))[1]


def test_bundles_from_a_grid_are_reproducible(demo, tmp_path):
    for role, folder in tierra.write_grid_bundles(demo[0] / "prepared/equilibrium", tmp_path / "b").items():
        for name in ("manifest.json", "data.npz"):
            assert (folder / name).read_bytes() == (demo[0] / "audit/full-panel" / role / name).read_bytes()


def test_the_demo_s_four_cases(demo):
    cases = demo[1]["audits"]
    design = json.loads((demo[0] / "demo-design.json").read_text())
    assert cases["interior"]["decision"] == "conditional_accept"
    assert "chosen for its outcome" in design["interior_panel"]
    assert cases["wrong-family"]["reasons"] == ["observation_score_above_calibrated_threshold"]
    assert [cases["full"]["inputs"][role]["states"] for role in ROLES] == [128, 32, 32, 1]
    assert "wavelength_microns" in cases["shifted-centres"]["rejected"]
