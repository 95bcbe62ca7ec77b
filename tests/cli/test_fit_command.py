"""`tierra fit`: from its options to the settings file, and its advice in flags."""

import json
import shutil
import tomllib

import numpy as np
import pytest

from helpers import blackbody_star, edit_json
from tierra import example
from tierra.cli.flags import with_flags
from tierra.fitting.settings import SWITCHES

FIT = ("fit", "--grid", example.EQUILIBRIUM, "--spectrum", example.SPECTRUM, "--no-self-test", "--no-figures")


def test_options_reach_the_settings_file_and_replay_checks_it(tmp_path, command, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, rows in (("blue.csv", slice(0, 50)), ("red.csv", slice(50, None))):
        np.savetxt(
            name,
            np.loadtxt(example.SPECTRUM, delimiter=",", skiprows=1)[rows]
            * [1, 1, *[1 if name == "red.csv" else 1e3] * 2],
        )
    words = (
        "--spectrum blue.csv --depth-unit ppt --spectrum red.csv --range 2.4: --mask 4:4.1 --no-cloud "
        "--no-self-test --no-figures"
    )
    priors = "--prior tint=150 --prior dilution=0.02+-0.01 --prior log_metallicity=0:2 --prior inflation=1:2"
    status, printed = command(
        "fit", "--grid", example.EQUILIBRIUM, *words.split(), *priors.split(), "--output", "out"
    )
    assert status == 0
    assert "as ppt" in printed
    assert "Without red.csv" in printed
    settings = tomllib.loads((tmp_path / "out/fit.toml").read_text())
    assert [entry.get("depth_unit") for entry in settings["spectrum"]] == ["ppt", None]
    assert settings["cloud"] is False
    assert settings["priors"] == {
        "tint": 150,
        "dilution": {"mean": 0.02, "sd": 0.01},
        "log_metallicity": [0, 2],
        "inflation": [1, 2],
    }
    assert (
        command("fit", "--settings", "out/fit.toml", "--no-figures", "--output", "again")[1].splitlines()[:-1]
        == printed.splitlines()[:-1]
    )
    assert "every value" in command("replay", "out")[1]
    shutil.copytree("out", "edited")
    edit_json(tmp_path / "edited/result.json", lambda r: r.update(lower=r["lower"] + 1e-6))
    assert "lower is" in command("replay", "edited")[1]
    with (tmp_path / "red.csv").open("a") as stream:
        stream.write("# changed\n")
    assert "input has changed" in command("replay", "out")[1]


def test_each_term_has_a_flag_that_switches_it_off(tmp_path, command):
    names = list(SWITCHES)
    flags = [f"--no-{name.replace('_', '-')}" for name in names]
    assert command(*FIT, *flags, "--output", tmp_path / "out")[0] == 0
    result = json.loads((tmp_path / "out/result.json").read_text())
    assert [result["settings"][name] for name in names] == [False] * len(names)
    assert len(result["grids"]["equilibrium"]["parameters"]) == 4


def test_the_star(tmp_path, command):
    star = blackbody_star()
    header = ",".join(["wavelength_um", *(f"{kelvins:.0f}" for kelvins in star.temperatures)])
    table = np.column_stack([star.wavelength, star.flux.T])
    np.savetxt(tmp_path / "star.csv", table, delimiter=",", header=header, comments="")
    words = (*FIT, "--star", tmp_path / "star.csv", "--output", tmp_path / "out")
    assert "give --star-temperature" in command(*words)[1]
    assert command(*words, "--star-temperature", "5300")[0] == 0
    result = json.loads((tmp_path / "out/result.json").read_text())
    assert (
        result["grids"]["equilibrium"]["parameters"]["facula_temperature"]["prior"] == "uniform 5400 to 6000"
    )
    assert "every value" in command("replay", tmp_path / "out")[1]


@pytest.mark.parametrize(
    ("python", "flag"),
    [
        ("`depth_unit='ppm'` or `width=`.", "--depth-unit ppm or --width."),
        ("`read_grid(depth_unit='ppm')`", "--model-depth-unit ppm"),
        ("`pattern='m_{a}(1).txt'`", "--pattern 'm_{a}(1).txt'"),
        ("`between(2.1, 5.9)`", "--range 2.1:5.9"),
        ("`cloud=False`, `smoke=True`, `reduction=1`", "--no-cloud, --smoke, --reduction 1"),
    ],
)
def test_advice_becomes_flags(python, flag):
    assert with_flags(python) == flag
