"""Detections, exclusions and the star's part, and what a fit writes of them."""

import csv
import json
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import tierra
from helpers import WASP_39, blackbody_star, planck
from tierra import InputError, example, kernels, tasks
from tierra.example import planets
from tierra.fitting.findings import exclusion, gases
from tierra.fitting.findings.scoring import CODES_DIFFER, Scorer
from tierra.fitting.findings.setting_up import problem_of
from tierra.fitting.settings import Settings
from tierra.io.stored.stored_intervals import check_against_samples
from tierra.planet import planet_of
from tierra.report import finding_latex, finding_words

pytestmark = pytest.mark.filterwarnings("ignore::tierra.Notice")
EDGES = np.geomspace(2.9, 5.15, 47)
LOWER, UPPER = EDGES[:-1], EDGES[1:]
QUICK = {"effective_samples": 600}
ROCK = planet_of(planets.ROCK.planet)
TRUTH = {"temperature": 950, "log_H2O": -2.5, "log_CO2": -4.5, "log_SO2": -4.3, "log_cloud_top": -1.5}


def observed(depth, sigma, stream=0, edges=EDGES):
    noise = sigma * kernels.standard_normal(edges.size - 1, seed=0, stream=stream)
    return tierra.Spectrum(edges[:-1], edges[1:], depth + noise, sigma)


def binned(air, **values):
    return kernels.bin_shifted(*air(**values), LOWER, UPPER, 0)[0]


@pytest.fixture(scope="module")
def air(opacities):
    return tierra.Atmosphere(WASP_39, opacities, "free", "H2O,CO2,SO2,CH4", (2.9, 5.15))


@pytest.fixture(scope="module")
def data(air):
    return observed(binned(air, **TRUTH), 5e-5)


@pytest.fixture(scope="module")
def found(air, data):
    return tierra.detect(air, data, **QUICK)


def test_gases_that_are_there_are_detected_with_their_bands_and_the_others_get_limits(found):
    assert set(found.detected) >= {"CO2", "SO2"}
    assert isinstance(found["CO2"], tierra.Detection)
    for gas, microns in {"CO2": 4.3, "SO2": 4.0}.items():
        low, high = found[gas].driving_ranges[0]
        assert low < microns < high
        assert found[gas].abundance.lower < TRUTH[f"log_{gas}"] < found[gas].abundance.upper
    assert found["CH4"].log_bayes_factor < 0
    assert found["CH4"].abundance.constraint == "upper_limit"
    assert found["CO2"].log_bayes_factor_without_discrepancy > found["CO2"].log_bayes_factor
    assert "band" not in [term.name for term in found.fit.posterior.problem.terms]
    assert "Detected (ln B ≥ 3): CO2" in str(found)


def test_a_stored_limit_on_a_free_gas_is_checked_and_its_rule_is_stated(air, data, tmp_path):
    result = tierra.fit(air, data, target="log_CH4", **QUICK)
    draws = result.marginals[0].draws
    assert result.constraint == "upper_limit"
    assert result.upper > np.quantile(draws, 0.95)
    assert np.mean(draws == -12) == np.mean(result.marginals[1].draws == -12) > 0.4
    record = tierra.write_fit(result, tmp_path / "fit", figures=False, fit_only=True)
    assert "falls to 0.26 of its peak" in " ".join((tmp_path / "fit/methods.tex").read_text().split())
    check_against_samples(tmp_path / "fit", record)
    record["upper"] -= 0.1
    with pytest.raises(InputError, match="its samples"):
        check_against_samples(tmp_path / "fit", record)


def test_free_gases_give_no_lower_limit_on_c_to_o_where_water_may_hide(air):
    methane = observed(binned(air, temperature=950, log_CH4=-3), 5e-5)
    found = tierra.fit(air, methane, **QUICK)
    assert found.intervals["log_CH4"].lower > -6
    assert found.intervals["carbon_to_oxygen"].constraint == "unconstrained"


def test_counting_absences_and_refitting_agree_with_two_separate_fits(air):
    faint = observed(binned(air, **TRUTH), 2.3e-4)
    options = {"discrepancy": False, "model_error": 0, "effective_samples": 3000}
    sides = [tierra.fit(air, faint, priors={"log_SO2": prior}, **options) for prior in ((-12, 0), -12)]
    expected = sides[0].log_evidence - sides[1].log_evidence
    posterior = tierra.fit(air, faint, **options).posterior
    gas = posterior.problem.named["log_SO2"]
    assert 0.5 < expected < 4
    assert gases._counted(posterior, gas).value == pytest.approx(expected, abs=0.35)
    assert gases._refitted(posterior, gas).value == pytest.approx(expected, abs=0.5)


def test_two_gases_with_one_band_stand_in_for_each_other(opacities, data, tmp_path):
    folder = shutil.copytree(opacities, tmp_path / "tables")
    [dioxide], [other] = (list(folder.glob(pattern)) for pattern in ("12C-16O2*", "1H2-32S*"))
    shutil.copy(dioxide, other)
    twins = tierra.detect(tierra.Atmosphere(WASP_39, folder, gases="H2O,CO2,SO2,H2S"), data, **QUICK)
    assert not {"CO2", "H2S"} & set(twins.detected)
    assert list(twins["CO2"].stand_ins) == ["H2S"]
    assert "CO2 and H2S can stand in for each other" in str(twins)


def test_contributions_share_one_scale(found):
    parts = found.contributions
    curves = np.array([*parts.gases.values()])
    assert np.all(curves <= parts.total + 2e-8)
    assert np.all(curves >= parts.floor - 2e-8)
    peak = np.argmax(parts.gases["CO2"])
    assert parts.total[peak] - parts.gases["CO2"][peak] < 0.1 * np.ptp(parts.total)
    np.testing.assert_allclose(parts.total, found.fit.smooth_model[1])
    assert "Cloud, haze and continuum" in [text.get_text() for text in found.plot().legends[0].texts]


@pytest.fixture(scope="module")
def rock(opacities):
    return tierra.Atmosphere(ROCK, opacities, "equilibrium", example.GASES, (2.9, 5.15), resolving_power=100)


@pytest.fixture(scope="module")
def flat():
    return observed(ROCK.depth, 2e-5)


def test_a_flat_spectrum_rejects_light_clear_air_and_neither_heavy_air_nor_a_rock(rock, flat):
    found = tierra.exclude(rock, flat)
    low, high = found.excluded(log_cloud_top=-1)
    assert low < 0.5 < 1.5 < high <= found.excluded(-1, usual=True)[1] < 4
    assert found.excluded(log_cloud_top=-6) is None
    assert list(found.compositions) == ["H2O", "CO2", "CH4", "bare rock"]
    assert found.compositions["bare rock"].sigma < 3
    lightest, heaviest = re.search(
        r"masses of (\S+) to (\S+) Earths", finding_words.tried_text(found)
    ).groups()
    assert 1.4 < float(lightest) < 2.8 < float(heaviest) < 5.6
    assert tierra.detect(rock, flat, **QUICK).detected == []
    with pytest.raises(InputError, match="log_cloud_top"):
        found.excluded(log_cloud_top=4)

    def usual_chi2(depth):
        return 46 * np.var(flat.depth - depth) / 2e-5**2

    chi2 = usual_chi2(binned(rock, log_metallicity=2.5, log_cloud_top=-1))
    at = (np.searchsorted(found.log_cloud_top, -1), np.argmin(np.abs(found.log_metallicity - 2.5)))
    assert found.usual_sigma[at] == pytest.approx(stats.norm.isf(stats.chi2.sf(chi2, 45) / 2), rel=0.02)
    water = binned(rock.with_chemistry("free"), log_H2O=0, log_cloud_top=0)
    assert found.compositions["H2O"].usual_chi2 == pytest.approx(usual_chi2(water), rel=0.01)


def test_a_cold_heavy_quenched_truth_is_rejected_by_the_usual_test_alone(rock):
    truth = {"log_metallicity": 1.0, "log_cloud_top": -2, "temperature": 480, "quench_temperature": 1500}
    found = tierra.exclude(rock, observed(binned(rock.with_chemistry("quenched"), **truth), 1.5e-5))
    assert any(low < 1 < high for low, high in found.ranges(-2, usual=True))
    assert not any(low < 1 < high for low, high in found.ranges(-2))
    assert found.compositions["bare rock"].sigma > 3
    assert "need not fit the features" in str(found)
    assert "Not rejected" not in str(found)


def test_nothing_is_ruled_out_for_a_planet_with_the_wrong_radii(rock, flat, tmp_path):
    deeper = flat.replace(depth=flat.depth + 2 * ROCK.depth)
    for function in (tierra.detect, tierra.exclude):
        with pytest.raises(InputError, match="3 times what the planet's and the star's radii give"):
            function(rock, deeper)
    record = tierra.write_fit(
        tierra.fit(rock, deeper, effective_samples=100), tmp_path / "out", figures=False
    )
    assert "depth_level_far_from_grid" in record["reasons"]
    assert record["exclusion"] is None


def test_the_scores_are_those_of_a_dense_covariance(air, data):
    settings = tierra.Settings(star=blackbody_star(), split=[3.8])
    problem = exclusion.exclusion_problem(air, data, settings)
    spectrum = problem.source.on_cells({"temperature": np.array([900.0]), "log_H2O": -3.0})
    model = spectrum[0] @ problem.source.bin_weights
    misses = data.depth - WASP_39.depth - model
    members = problem.data.members
    smooth = CODES_DIFFER * model.std() * problem.noise.correlated / 1e-6
    stellar = tierra.fitting.findings.scoring._stellar_imprints(problem)
    covariances = np.cumsum(
        [np.diag(data.sigma**2) + 1e-2 * members.T @ members, stellar.T @ stellar, smooth.T @ smooth], 0
    )
    expected = [misses @ np.linalg.solve(covariance, misses) for covariance in covariances]
    assert np.ravel(Scorer(problem)(spectrum)) == pytest.approx(expected, rel=0.05)


def spotted(fraction, stream):
    edges = np.geomspace(1, 5, 41)
    microns = np.sqrt(edges[1:] * edges[:-1])
    contrast = 1 - planck(4200, microns) / planck(5300, microns)
    return observed(ROCK.depth / (1 - fraction * contrast), 1e-5, stream, edges)


def test_the_star_alone_explains_a_spotted_rock_and_each_visit_has_its_own_spots(opacities):
    air = tierra.Atmosphere(ROCK, opacities, "equilibrium", "H2O,CO2", resolving_power=50)
    visits = [spotted(0.25, 0), spotted(0.0, 1)]
    apart, tied = (
        tierra.weigh_star(air, visits, star=blackbody_star(), tie_spots=tie) for tie in (False, True)
    )
    name = "flat planet with spots and faculae"
    assert apart.for_star > 5
    assert apart.for_atmosphere < 1
    assert apart.explanations[name].chi2 < 110 < tied.explanations[name].chi2
    assert "The data need spots or faculae" in str(apart)
    for axes, visit in zip(apart.plot().axes, visits, strict=True):
        [curve] = [line for line in axes.lines if line.get_label() == name.capitalize()]
        assert np.std(curve.get_ydata() - 1e6 * visit.depth) < 13
    with pytest.raises(InputError, match="needs its spectra"):
        tierra.weigh_star(air, visits)


def test_some_visits_can_be_tied(grid, spectrum):
    parts = [spectrum.between(*ends) for ends in ((2.4, 3), (3, 4), (4, 5))]
    found = tierra.fit(
        grid, parts, star=blackbody_star(), tie_spots=[1, 3], self_test=False, effective_samples=100
    )
    assert [name for name in found.samples if "spot_f" in name] == [
        "spot_fraction[visit 1]",
        "spot_fraction[visit 2]",
    ]
    predictor = found.model.predictor
    points = np.tile(found.best.point, (2, 1))
    points[:, predictor.columns["spot_fraction[visit 2]"]] = [0, 0.2]
    np.testing.assert_array_equal(np.ptp(predictor.predict(points), axis=0) > 0, found.model.data.source == 1)


def test_a_grid_is_refused(grid, spectrum):
    for function in (tierra.detect, tierra.exclude, tierra.weigh_star):
        with pytest.raises(InputError, match=r"needs a tierra\.Atmosphere"):
            function(grid, spectrum)


def compile_paper(folder):
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")
    parts = [rf"\begin{{table}}\input{{{name}}}\end{{table}}" for name in ("summary", "parameters")]
    parts.append(r"\sloppy\input{methods}")
    source = "\n\n".join(
        [r"\documentclass{article}\usepackage{natbib}\begin{document}", *parts, r"\end{document}"]
    )
    words = ["pdflatex", "-halt-on-error", "-no-shell-escape", "-output-directory", folder, "paper.tex"]
    (folder / "paper.tex").write_text(source, encoding="utf-8")
    log = subprocess.run(words, cwd=folder, capture_output=True, check=True).stdout
    assert not re.search(b"Overfull|too large for page", log)


def test_every_output_carries_the_same_detections(demo, tmp_path):
    folder = shutil.copytree(demo[0] / "atmosphere", tmp_path / "out")
    dioxide = json.loads((folder / "result.json").read_text())["detections"]["CO2"]
    rows = {row["gas"]: row for row in csv.DictReader((folder / "detections.csv").read_text().splitlines())}
    assert float(rows["CO2"]["log_bayes_factor"]) == dioxide["log_bayes_factor"] > 5
    for name in ("summary.tex", "methods.tex", "report.html"):
        text = " ".join((folder / name).read_text(encoding="utf-8").split())
        assert f"{dioxide['log_bayes_factor']:.1f}" in text
        assert re.search(r"cloud\S*( top| top is)? \S*\s?(at|\(bar\))", text)
        assert "ejected" in text
    assert (folder / "contributions.pdf").exists()
    compile_paper(folder)


def test_a_flat_spectrum_leads_with_what_is_ruled_out_and_replays(demo, command, tmp_path):
    inputs = demo[0] / "example"
    words = [
        "--planet",
        planets.ROCK.planet,
        "--opacities",
        inputs / "opacities",
        "--spectrum",
        inputs / "flat.csv",
    ]
    words += ["--star", inputs / "star.csv", "--star-temperature", 3300, "--effective-samples", 100]
    status, printed = command(
        "fit", *words, "--gases", "H2O,CO2", "--no-figures", "--output", tmp_path / "out"
    )
    assert status == 0
    assert "tierra: detecting gases\n" in printed
    assert printed.index("is rejected at 3σ") < printed.index("abstain")
    table, paragraph, page = (
        (tmp_path / "out" / name).read_text("utf-8") for name in ("summary.tex", "methods.tex", "report.html")
    )
    assert "do not quote" not in table
    assert table.index("rejected at 3") < table.index("The star")
    assert paragraph.startswith("We detect no features of an atmosphere. For an atmosphere that is opaque")
    assert page.index("is rejected at 3σ") < page.index("no_better_than_flat_line")
    assert "every value" in tierra.replay(tmp_path / "out")["checked"]
    compile_paper(tmp_path / "out")


def test_the_figure_is_rebinned_to_the_signal_or_as_asked_and_its_legend_stays_inside(air):
    edges = np.geomspace(2.9, 5.15, 361)
    depth = kernels.bin_shifted(*air(**TRUTH), edges[:-1], edges[1:], 0)[0]
    whole = observed(depth, 6e-4, edges=edges)
    parts = [
        whole.between(*ends).replace(name=f"{ends} {'NIRSpec G395H ' * 5}")
        for ends in ((2, 3.5), (3.5, 4), (4, 4.6), (4.6, 6))
    ]
    found = tierra.fit(air, parts, effective_samples=100)

    def points(figure):
        return sum(len(bars.lines[0].get_xdata()) for bars in figure.axes[0].containers)

    figure = found.plot()
    assert points(figure) < 80
    assert 90 <= points(found.plot(bins=90)) <= 94
    microns, best, draws = found.smooth_model
    for part in parts:
        inside = (part.lower.min() < microns) & (microns < part.upper.max())
        assert np.std(np.mean((draws - best)[:, inside], axis=1)) < 1.5e-5
    figure.canvas.draw()
    legend = figure.legends[0].get_window_extent()
    assert 0 <= legend.x0 < legend.x1 <= figure.bbox.x1


def test_piped_progress_is_plain_lines_for_slow_steps_only(monkeypatch):
    lines = []
    with tasks.plain_progress(lines.append):
        list(tasks.run_tasks(abs, [1, 2], "quick"))
        monkeypatch.setattr(tasks, "_SECONDS_BETWEEN_LINES", -1)
        list(tasks.run_tasks(abs, [1, 2], "slow"))
    tasks.announce("afterwards")
    assert lines == ["slow: 1 of 2"]


def test_a_table_that_leaves_spots_little_room_is_owned_up_to(air, data):
    star = blackbody_star()
    cool = tierra.Star(star.wavelength, star.temperatures, star.flux, photosphere=3700)
    with pytest.warns(tierra.Notice, match="more than 200 K cooler"):
        weighed = tierra.weigh_star(air, data, star=cool, discrepancy=False)
    assert "more than 200 K cooler" in " ".join(finding_latex.star_sentences(weighed))


def test_a_gas_gets_no_more_credit_than_it_has_against_a_flat_line(found):
    gas = found.fit.posterior.problem.named["log_CO2"]
    for lead, expected in ((2, 2 + np.log(2)), (-5, 0)):
        judgement = replace(found.fit.judgement, flat_log_evidence=found.fit.log_evidence - lead)
        assert gases._factor(replace(found.fit, judgement=judgement), gas).value == pytest.approx(
            expected, abs=0.01
        )


def test_the_findings_share_the_fit_s_large_tables(air, data):
    sources = [
        problem_of(air.with_chemistry(chemistry), data, Settings()).source
        for chemistry in ("free", "quenched")
    ]
    first, second = (source.step.tables.base.base for source in sources)
    assert first is second
