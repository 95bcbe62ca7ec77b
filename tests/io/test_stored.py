"""Files written by each released format version must open for ever. Add fixtures; never regenerate them."""

import json
import shutil
from pathlib import Path

import h5py
import pytest

import tierra
from helpers import edit_json
from tierra.io.stored.fit_record import interval_from
from tierra.report.quantities import quoted

STORED = Path(__file__).parents[1] / "stored"
ROLES = ("support", "calibration", "validation", "observation")


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED / "v1", tmp_path / "v1"))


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


def test_a_joint_fit_of_version_1_with_every_term_replays():
    assert "from their samples" in tierra.replay(STORED / "v1-joint/fit")["checked"]


def test_a_fit_of_version_2_and_its_grid_cube_open():
    result = tierra.replay(STORED / "v2/fit")["report"]
    assert result["version"] == 2
    assert result["lower"] < result["within_grid"]["lower"] < 0.5 < result["upper"]
    grid = tierra.read_grid(STORED / "v2/grid.nc")
    assert (len(grid), grid.planet.mass, grid.provenance) == (11, 0.28, {"codes": {"toy": "1"}})
    assert list(grid.holes.values()) == ["did not converge"]


def test_a_fit_of_version_3_its_ragged_cube_and_its_checkpoint_open(tmp_path):
    assert tierra.replay(STORED / "v3/fit")["report"]["version"] == 3
    grid = tierra.read_grid(STORED / "v3/grid.nc")
    assert sorted({grid.model(at)[0].size for at in range(len(grid))}) == [90, 92, 94]
    axes = {"log_metallicity": [-1, 0, 1, 2], "other": [0, 1, 2]}
    with pytest.warns(tierra.Notice, match="12 of 12 nodes were kept"):
        resumed = tierra.compute_grid(
            lambda **point: 1 / 0, axes, checkpoint=shutil.copy(STORED / "v3/nodes.sqlite", tmp_path)
        )
    assert resumed.model(11)[1] == pytest.approx(grid.model(11)[1])


@pytest.mark.filterwarnings("ignore::tierra.Notice")
def test_a_fit_of_an_atmosphere_opens():
    [fit] = tierra.replay(STORED / "v3-atmosphere/fit")["report"]["grids"].values()
    assert list(fit["provenance"]["opacities"]) == ["CO2"]


@pytest.mark.filterwarnings("ignore::tierra.Notice")
def test_a_fit_of_version_4_opens_with_its_findings():
    result = tierra.replay(STORED / "v4/fit")["report"]
    assert (result["version"], result["limit_level"]) == (4, 0.95)
    assert result["detections"]["CO2"]["abundance"]["constraint"] == "upper_limit"
    assert len(result["exclusion"]["rejected"]) == len(result["star"]) == 4


def test_replay_says_when_today_s_rules_decide_otherwise(stored, command):
    edit_json(
        Path("fit/result.json"), lambda result: result.update(decision="abstain", reasons=["no_model_fits"])
    )
    status, printed = command("replay", "fit")
    assert status == 0
    assert "Today's rules decide otherwise: " in printed


@pytest.mark.parametrize("key", ["estimate", "lower"])
def test_replay_of_an_older_fit_still_checks_its_interval(stored, key):
    edit_json(Path("fit/result.json"), lambda result: result.update({key: result[key] - 0.1}))
    with pytest.raises(tierra.InputError, match=f"{key} is"):
        tierra.replay("fit")


def test_replay_refits_with_today_s_terms_and_reports_what_it_finds(stored):
    edit_json(Path("fit/result.json"), lambda result: result["settings"].pop("cloud"))
    Path("fit/fit.toml").write_text(Path("fit/fit.toml").read_text().replace("cloud = false", ""))
    today = tierra.run_fit("fit/fit.toml", "again", figures=False)
    assert "cloud_level" in today["grids"]["cube"]["parameters"]
    assert quoted(interval_from(today)).text in tierra.replay("fit")["checked"]


@pytest.mark.parametrize(
    ("folder", "change"),
    [
        ("v1-joint", lambda result: result.update(upper=result["upper"] + 0.02)),
        ("v2", lambda result: result["within_grid"].update(lower=0)),
        ("v2", lambda result: next(iter(result["grids"].values())).update(estimate=0)),
    ],
)
def test_replay_holds_every_stored_interval_to_its_samples(folder, change, tmp_path):
    copy = shutil.copytree(STORED, tmp_path / "stored") / folder / "fit"
    edit_json(copy / "result.json", change)
    with pytest.raises(tierra.InputError, match="its samples"):
        tierra.replay(copy)


def test_replay_refuses_settings_that_are_not_the_result_s(stored):
    Path("fit/fit.toml").write_text(Path("fit/fit.toml").read_text().replace("cloud = false", "cloud = true"))
    with pytest.raises(tierra.InputError, match="settings are not those"):
        tierra.replay("fit")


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
        Path(name).write_text(Path(name).read_text().replace("version = 1", "version = 9"))
    else:
        edit_json(Path(name), lambda document: document.update({key: 9}))
    with pytest.raises(tierra.InputError, match="newer than the [1-4] .* upgrade tierra"):
        use()
