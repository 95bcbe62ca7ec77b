import csv
import json
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest

import tierra
from helpers import LOWER, WAVELENGTH, observe, toy_depth, toy_grid
from tierra.audit import decision
from tierra.fitting.trust import verdict
from tierra.report import words

PAGE_TAGS = {
    *(
        "html",
        "head",
        "meta",
        "title",
        "style",
        "body",
        "h1",
        "h2",
        "h3",
        "div",
        "p",
        "b",
        "i",
        "small",
        "br",
    ),
    *("ul", "li", "table", "tr", "th", "td", "figure", "img", "figcaption"),
}


def test_every_reason_has_its_words():
    constants = [value for name, value in vars(verdict).items() if name.isupper() and name != "METALLICITY"]
    of_fits = [value for value in constants if isinstance(value, str)]
    assert words.REASONS.keys() == {*of_fits, *decision.REASONS}


def test_flat_axes_are_reported(example_fit, tmp_path):
    posterior = replace(example_fit.posterior, run=replace(example_fit.posterior.run, flat_axes=[1]))
    target = replace(example_fit.judgement.target, posterior=posterior)
    found = replace(example_fit, judgement=replace(example_fit.judgement, target=target))
    record = tierra.write_fit(found, tmp_path / "out", figures=False)
    assert record["grids"]["equilibrium"]["whitening"]["flat_axes"] == ["tint"]
    assert "flat along tint" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_the_files_agree_with_one_another(demo):
    arviz = pytest.importorskip("arviz")
    folder = demo[0] / "fit"
    result = json.loads((folder / "result.json").read_text())
    samples = arviz.from_netcdf(folder / "samples.nc")
    assert float(samples.posterior["log_metallicity"].quantile(0.95)) == pytest.approx(result["upper"])
    assert float(arviz.ess(samples.within_grid)["log_metallicity"]) == pytest.approx(
        result["grids"]["equilibrium"]["effective_samples"], rel=0.05
    )
    assert float(
        next(csv.DictReader((folder / "summary.csv").read_text().splitlines()))["median"]
    ) == pytest.approx(result["estimate"])
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert page.count('src="data:image/png') == page.count("src=") == 5
    assert "href" not in page
    assert "0 rows dropped" in page


def test_users_names_stay_text(tmp_path):
    name = "=<u>$a_%\\x{&"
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
    assert tags <= PAGE_TAGS
    assert "<u>$" not in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert (
        r"=\textless{}u\textgreater{}\$a\_\%\textbackslash{}x\{\&"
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
