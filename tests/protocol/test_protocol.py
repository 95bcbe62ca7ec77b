import csv
import hashlib
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import tierra
from helpers import WAVELENGTH, archive_name, edit_json, toy_depth, write_picaso
from reference import kernels as kernel_oracle
from reference import protocol as oracle
from tierra import InputError, example, kernels
from tierra.calibration import conformal_radius, wilson_interval
from tierra.io.stored.configs import read_config
from tierra.protocol import published, run
from tierra.protocol.draws import STREAMS
from tierra.protocol.gates import judge

METRICS = {"rmse_dex": "rmse", "coverage": "coverage", "mean_width_dex": "width", "acceptance": "acceptance"}


def test_a_seed_matches_the_numpy_protocol_on_the_same_draws(demo):
    folder = demo[0]
    report = demo[1]["protocol"]
    config = read_config()
    whole, splits, sigma = oracle.load(
        config, folder / "prepared/equilibrium", folder / "prepared/disequilibrium"
    )
    draws = {
        name: kernels.standard_normal(
            (len(y), 64 if name == "train" else 32, 127), seed=203, stream=STREAMS[f"{name}_noise"]
        )
        for name, (_, y) in splits.items()
    }
    draws["picks"] = (
        9 * kernels.standard_uniform((128, 64), seed=203, stream=STREAMS["train_nuisance"])
    ).astype(int)
    draws["batches"] = (
        8192 * kernels.standard_uniform((800, 256), seed=203, stream=STREAMS["batches"])
    ).astype(int)
    draws["initial"] = kernels.standard_normal((128, 32), seed=203, stream=STREAMS["initial_weights"])
    expected = oracle.run_seed(whole, splits, sigma, draws)
    assert len(expected) == 22
    for (family, method), values in expected.items():
        rows = list(report["seeds"][0]["metrics"][family][method].values())[:6]
        found = [np.mean([row[key] for row in rows]) for key in METRICS]
        np.testing.assert_allclose(found, values, atol=2e-3 if "network" in method else 1e-9, err_msg=method)


@pytest.mark.parametrize("name", ["standin", "atmo"])
def test_the_independent_program_s_results(reference_data, tmp_path, name):
    instrument = reference_data / "published/spectra/FIREFLy_transit_spectrum.txt"
    options = {}
    if name == "standin":
        manifest = tierra.prepare(
            reference_data / "standin/equilibrium.zip", instrument, tmp_path / "g", family="custom"
        )
        tierra.prepare(
            reference_data / "standin/disequilibrium.zip", instrument, tmp_path / "e", family="custom"
        )
        options["external_grid"] = tmp_path / "e"
    else:
        pattern = "trans-eqpt_HD-209458_{recirculation}_{log_metallicity}_{carbon_to_oxygen}_model.txt.gz"
        manifest = tierra.prepare(
            reference_data / "published/atmo_hd209458b",
            instrument,
            tmp_path / "g",
            family="custom",
            pattern=pattern,
        )
        options["config"] = "atmo-hd209458b"
    assert manifest["shift_bound_um"] == pytest.approx(0.011858, abs=1e-6)
    summary = tierra.run_protocol(tmp_path / "g", tmp_path / "run", **options)["summary"]
    rows = [
        row
        for row in csv.DictReader(
            (reference_data / "spec/protocol_expected.tsv").read_text().splitlines(), delimiter="\t"
        )
        if row["grid"] == name
    ]
    assert len(rows) == 11 * len(summary)
    for row in rows:
        for key, short in METRICS.items():
            assert summary[row["family"]][row["method"]][key] == pytest.approx(
                float(row[key]), abs=3 * float(row[f"{short}_seed_sd"]) + 0.005
            ), row


def test_order_statistics_and_wilson_intervals():
    assert conformal_radius(-np.arange(1.0, 20)) == 18
    assert conformal_radius(np.arange(1.0, 1025)) == 923
    assert wilson_interval(22, 32) == pytest.approx([0.5143, 0.8205], abs=1e-4)
    with pytest.raises(InputError, match="8 draws"):
        conformal_radius(np.ones(8))


@pytest.mark.parametrize(
    ("condition", "key", "value", "component"),
    [
        ("shift_plus", "coverage", 0.849, "reliability"),
        ("dilution", "acceptance", 0.69, "reliability"),
        ("clean", "accepted_coverage", None, "reliability"),
        ("dilution", "rmse_dex", 1.0, "rmse_against_ridge"),
        ("dilution", "paired_response_rms_dex", 1.0, "nuisance_response"),
        ("clean", "rmse_dex", 0.2, "clean_rmse"),
        ("off_support", "coverage", 0.0, None),
    ],
)
def test_each_gate_component_can_fail_and_one_seed_may(demo, condition, key, value, component):
    seeds = json.loads(json.dumps([demo[1]["protocol"]["seeds"][0]] * 5))
    for spoilt in (1, 2):
        seeds[spoilt]["metrics"]["test"]["augmented_network"][condition][key] = value
        gate = judge(read_config(), seeds, smoke=False)["augmented_network"]
        assert [name for name, part in gate["seeds"][1]["components"].items() if not part["passed"]] == [
            component
        ] * bool(component)
        assert (gate["seed_passes"], gate["passed"]) == (
            (5 - spoilt, spoilt == 1) if component else (5, True)
        )


@pytest.fixture
def pinned(tmp_path, monkeypatch):
    """A small archive in the authors' layout, pinned in place of theirs."""
    for z, tint, heat in np.ndindex(3, 3, 2):
        planet = {"mh": 10.0**z, "cto": 0.458, "tint": 100 * tint + 100, "heat_redis": (0.4, 0.5)[heat]}
        write_picaso(
            tmp_path / "models" / archive_name(z, 1.0, planet["tint"], planet["heat_redis"]),
            planet,
            toy_depth(z, tint / 50),
        )
    shutil.make_archive(tmp_path / "models", "zip", tmp_path / "models")
    content = (tmp_path / "models.zip").read_bytes()
    sums = {
        "size": len(content),
        "md5": hashlib.md5(content).hexdigest(),
        "sha256": hashlib.sha256(content).hexdigest(),
    }
    monkeypatch.setitem(published.ARCHIVES, "rcte", replace(published.ARCHIVES["rcte"], **sums))
    monkeypatch.setattr(published, "PRISM_SHA256", hashlib.sha256(example.SPECTRUM.read_bytes()).hexdigest())
    return tierra.prepare(tmp_path / "models.zip", example.SPECTRUM, tmp_path / "grid")


def test_prepare_writes_the_published_layout(pinned, tmp_path):
    arrays = np.load(tmp_path / "grid/grid.npz")
    state = pinned["states"][7]
    assert {name: len(rows) for name, rows in pinned["splits"].items()} == {
        "train": 12,
        "validation": 3,
        "test": 3,
    }
    shifts = np.array([-1, 0, 1, 0.5]) * np.median(np.diff(arrays["edges"])) / 2
    depth = toy_depth(state["log_metallicity"], (state["tint"] / 100 - 1) / 50)
    np.testing.assert_allclose(
        arrays["spectra"][7],
        kernel_oracle.bin_shifted(WAVELENGTH, depth, arrays["edges"][:-1], arrays["edges"][1:], shifts),
        rtol=1e-12,
    )
    assert state["sha256"] == hashlib.sha256((tmp_path / "models" / state["id"]).read_bytes()).hexdigest()
    assert state["logkzz"] is None
    with pytest.raises(InputError, match="pinned photochem.*family='custom'"):
        tierra.prepare(tmp_path / "models.zip", example.SPECTRUM, tmp_path / "other", family="photochemical")


def test_prepare_ignores_the_observed_depths(pinned, tmp_path):
    rows = np.loadtxt(example.SPECTRUM, delimiter=",", skiprows=1)
    rows[:, 2] = np.nan
    np.savetxt(tmp_path / "blind.txt", rows, header="wave_low wave_high depth error")
    manifest = tierra.prepare(
        tmp_path / "models", tmp_path / "blind.txt", tmp_path / "blind", family="custom"
    )
    assert manifest["grid_sha256"] == pinned["grid_sha256"]
    assert "splits" not in manifest


def test_errors_that_could_be_percent_are_refused(pinned, tmp_path):
    np.savetxt(tmp_path / "percent.txt", [[x, 2.1, 0.0025] for x in (3, 3.1, 3.2, 3.3)])
    with pytest.raises(InputError, match="depth_error_ppm"):
        tierra.prepare(tmp_path / "models", tmp_path / "percent.txt", tmp_path / "out", family="custom")


def test_main_evidence_needs_pins_the_frozen_configuration_and_clean_source(pinned, tmp_path, monkeypatch):
    source = {"kind": "checkout", "clean": False}
    monkeypatch.setattr(run, "source_state", lambda: source)
    with pytest.raises(InputError, match="dirty"):
        tierra.run_protocol(tmp_path / "grid", tmp_path / "run")
    smoke = tierra.run_protocol(tmp_path / "grid", tmp_path / "run", smoke=True)
    assert smoke["evidence"] == "smoke"
    assert not any(gate["passed"] for gate in smoke["gates"].values())
    (tmp_path / "c.json").write_text(json.dumps(read_config() | {"seeds": [1]}))
    assert (
        tierra.run_protocol(tmp_path / "grid", tmp_path / "changed", config=tmp_path / "c.json")["evidence"]
        == "exploratory"
    )
    source["clean"] = True
    assert tierra.run_protocol(tmp_path / "grid", tmp_path / "main")["evidence"] == "main"


def test_stored_splits_must_agree_with_the_rule(pinned, tmp_path):
    edit_json(tmp_path / "grid/manifest.json", lambda m: m["splits"].update(test=m["splits"]["validation"]))
    with pytest.raises(InputError, match="stored splits disagree"):
        tierra.run_protocol(tmp_path / "grid", tmp_path / "run", smoke=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "unknown keys"),
        ({"level": 90}, "level must be"),
        ({"seeds": [1, 1]}, "repeat"),
        ({"seeds": [1.5]}, "whole"),
        ({"version": 2}, "newer"),
        ({"target": "radius"}, "radius of state"),
        (
            {"split": {name: {"tint": [200]} for name in ("train", "calibration", "test")}},
            "more than one split",
        ),
        ({"split": {name: {"heat": [1]} for name in ("train", "calibration", "test")}}, "rule uses"),
    ],
)
def test_bad_configurations(demo, tmp_path, change, message):
    (tmp_path / "c.json").write_text(json.dumps(read_config() | change))
    with pytest.raises(InputError, match=message):
        tierra.run_protocol(demo[0] / "prepared/equilibrium", tmp_path / "run", config=tmp_path / "c.json")
    assert [path.name for path in tmp_path.iterdir()] == ["c.json"]


def test_replay_notices_any_change(demo, tmp_path, command):
    tierra.run_protocol(demo[0] / "prepared/equilibrium", tmp_path / "run", smoke=True)
    assert command("replay", tmp_path / "run", "--figure", tmp_path / "run.svg")[0] == 0
    report = tmp_path / "run/report.json"
    arrays = tmp_path / "run/seed-7.npz"
    original = report.read_text()
    changes = {
        "summary.test.ridge.coverage": lambda r: r["summary"]["test"]["ridge"].update(coverage=0.01),
        "gates.ridge.passed": lambda r: r["gates"]["ridge"].update(passed=True),
        "evidence": lambda r: r.update(evidence="main"),
        "config_sha256": lambda r: r["config"].update(level=0.5),
    }
    for message, change in changes.items():
        edit_json(report, change)
        status, printed = command("replay", tmp_path / "run")
        assert status == 2
        assert message in printed
        report.write_text(original)
    stored = dict(np.load(arrays))
    np.savez(arrays, **stored | {"test.noise": -stored["test.noise"]})
    assert "recorded hash" in command("replay", tmp_path / "run")[1]
    edit_json(
        report, lambda r: r["files"].update({arrays.name: hashlib.sha256(arrays.read_bytes()).hexdigest()})
    )
    assert "not what seed 7 generates" in command("replay", tmp_path / "run")[1]
