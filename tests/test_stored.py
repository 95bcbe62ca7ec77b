"""Files written by each released format version must open for ever. Add fixtures; never regenerate them."""

import json
import shutil
from pathlib import Path

import h5py
import pytest

import tierra
from helpers import edit_json

ROLES = ("support", "calibration", "validation", "observation")


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "stored/v1", tmp_path / "v1"))


def replay_audit():
    return tierra.replay("audit.json", **{role: f"bundles/{role}" for role in ROLES})


def run_protocol():
    return tierra.run_protocol("prepared", "again", config="config.json")


def test_version_1_opens(stored):
    assert replay_audit()["report"]["inputs"]["support"]["states"] == 4
    expected = tierra.replay("run")["report"]["summary"]["test"]["grid_marginal"]
    assert run_protocol()["summary"]["test"]["grid_marginal"] == pytest.approx(expected)
    result = tierra.replay("fit")["report"]
    with h5py.File("fit/samples.nc") as file:
        assert result["lower"] < file["posterior/log_metallicity"][:].mean() < result["upper"]


def test_a_prepared_grid_without_a_version_or_with_unknown_keys_opens(stored):
    edit_json(
        Path("prepared/manifest.json"), lambda manifest: (manifest.pop("version"), manifest.update(note=[1]))
    )
    assert (
        run_protocol()["inputs"]["grid"]["grid_sha256"]
        == json.loads(Path("prepared/manifest.json").read_text())["grid_sha256"]
    )


@pytest.mark.parametrize(
    ("name", "key", "use"),
    [
        ("prepared/manifest.json", "version", run_protocol),
        ("config.json", "version", run_protocol),
        ("run/report.json", "version", lambda: tierra.replay("run")),
        ("bundles/support/manifest.json", "schema_version", replay_audit),
        ("audit.json", "schema_version", replay_audit),
        ("fit/result.json", "version", lambda: tierra.replay("fit")),
        ("fit/fit.toml", "version", lambda: tierra.run_fit("fit/fit.toml", "again")),
    ],
)
def test_a_newer_version_is_refused(stored, name, key, use):
    if name.endswith("toml"):
        Path(name).write_text(Path(name).read_text().replace("version = 1", "version = 2"))
    else:
        edit_json(Path(name), lambda document: document.update({key: 2}))
    with pytest.raises(tierra.InputError, match="newer than the 1 .* upgrade tierra"):
        use()
