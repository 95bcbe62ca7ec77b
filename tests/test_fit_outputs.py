import csv
import json
import shutil
import tomllib
from html.parser import HTMLParser

import numpy as np
import pytest

import tierra
from helpers import LOWER, WAVELENGTH, edit_json, observe, toy_depth, toy_grid
from tierra import example


def test_the_files_agree_with_one_another(demo):
    arviz = pytest.importorskip("arviz")
    folder = demo[0] / "fit"
    result = json.loads((folder / "result.json").read_text())
    samples = arviz.from_netcdf(folder / "samples.nc")
    assert float(samples.posterior["log_metallicity"].quantile(0.95)) == pytest.approx(result["upper"])
    assert float(arviz.ess(samples)["log_metallicity"]) == pytest.approx(
        result["grids"]["equilibrium"]["effective_samples"], rel=0.2
    )
    assert float(
        next(csv.DictReader((folder / "summary.csv").read_text().splitlines()))["median"]
    ) == pytest.approx(result["estimate"])
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert page.count('src="data:image/png') == page.count("src=") == 4
    assert "href" not in page
    assert "0 rows dropped" in page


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


def test_users_names_stay_text(tmp_path):
    name = "=<b>$a_%\\x{&"
    source = toy_grid()
    parameters = {
        "log_metallicity": source.parameters["log_metallicity"],
        name: np.char.add(name, source.parameters["other"].astype(str)),
    }
    grid = tierra.Grid(parameters, WAVELENGTH, [source.model(at)[1] for at in range(12)], name=name)
    found = tierra.fit(
        [grid, source],
        observe(toy_depth(0.5, 1), name=name, segment=np.where(LOWER > 4, "$_{", "-1")),
        self_test=False,
    )
    tierra.write_fit(found, tmp_path / "out")
    tags = set()
    text = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.handle_data = text.append
    parser.feed((tmp_path / "out/report.html").read_text(encoding="utf-8"))
    assert name in text
    assert "<b>$" not in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert (
        r"=\textless{}b\textgreater{}\$a\_\%\textbackslash{}x\{\&"
        in (tmp_path / "out/summary.tex").read_text()
    )
    cells = [
        cell
        for table in ("summary", "spectrum")
        for row in csv.reader((tmp_path / f"out/{table}.csv").read_text().splitlines())
        for cell in row
    ]
    assert f"'{name}" in cells
    assert "'-1" in cells
    assert not any(cell.startswith("=") for cell in cells)
