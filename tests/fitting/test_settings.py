"""The options of a fit, from Python and from a file."""

import subprocess
import sys

import numpy as np
import pytest

import tierra
from helpers import BARE, observe, toy_depth, toy_grid
from tierra import InputError, example

FILES = {"grid": example.EQUILIBRIUM, "spectrum": example.SPECTRUM}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "mass"}, "not a numeric axis"),
        ({"level": 90}, "level"),
        ({"clouds": False}, "not an option"),
        ({"no_cloud": True}, "set cloud to false"),
        ({"cloud": "no"}, "true or false"),
        ({"star": "star.csv"}, "read_star"),
        ({"priors": [1]}, "priors must be"),
        ({"priors": {"mass": 1}}, "prior for 'mass'"),
        ({"priors": {"other": (0, 3)}}, "from 0 to 2"),
        ({"priors": {"other": None}}, "prior of other"),
        ({"priors": {"shift": (0, "a")}}, "prior of shift"),
        ({"priors": {"shift": tierra.Normal("a", 1)}}, "prior of shift"),
        ({"priors": {"log_metallicity": 1}}, "cannot be fixed"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        tierra.fit(toy_grid(), observe(toy_depth(0)), **options)


def test_numpy_numbers_and_none_are_taken_as_python_s(tmp_path):
    options = {
        "range": np.array([2.5, np.inf]),
        "mask": [(np.float32(3), np.int64(4))],
        "maximum_width": None,
        "star": None,
        "seed": np.int64(2),
        "cloud": np.False_,
        "priors": {"tint": np.array([100, 250]), "heat_redistribution": np.float32(0.5)},
    }
    record = tierra.run_fit(FILES | BARE | options, tmp_path / "out", figures=False)
    assert record["settings"]["priors"] == {"tint": [100, 250], "heat_redistribution": 0.5}
    assert "every value" in tierra.replay(tmp_path / "out")["checked"]


@pytest.mark.parametrize(
    "line", ['executor = "x"', "spectrum = 3", 'range = "a"', "mask = [1, [2]]", "self = 1"]
)
def test_a_bad_settings_file_is_refused(tmp_path, command, line):
    (tmp_path / "fit.toml").write_text(line)
    status, printed = command("fit", "--settings", tmp_path / "fit.toml", "--output", tmp_path / "out")
    assert status == 2
    assert line.split()[0] in printed


def test_type_checkers_see_the_options_and_results(tmp_path):
    pytest.importorskip("mypy")
    script = [
        "import tierra",
        "def use(grid: tierra.Grid, spectrum: tierra.Spectrum) -> None:",
        "    one: tierra.Fit = tierra.fit(grid, spectrum, cloud=False, level=0.68)",
        "    rivals: tierra.Comparison = tierra.fit([grid], spectrum)",
        "    interval: tierra.Interval = one.interval",
        "    many: tierra.ManyFits = tierra.fit_many(grid, spectrum, [[0.0]], clod=False)",
    ]
    (tmp_path / "script.py").write_text("\n".join(script))
    words = [sys.executable, "-m", "mypy", "--follow-imports=silent", tmp_path / "script.py"]
    printed = subprocess.run(words, capture_output=True, text=True, check=False).stdout
    assert 'Unexpected keyword argument "clod"' in printed
    assert "Found 1 error" in printed
