"""What goes into a paper or a notebook."""

import shutil
import subprocess

import numpy as np
import pytest

import tierra
from helpers import LOWER, UPPER, WAVELENGTH, in_memory, observe, toy_depth, toy_grid
from reference import kernels as oracle
from tierra.fitting.posterior.interval import Interval
from tierra.report import latex, methods
from tierra.report.drawing import COLOURS
from tierra.report.quantities import quoted

AWKWARD = "<b>$a_%\\x{& $"
BARE = {"self_test": False, "cloud": False, "feature_scale": False, "dilution": False, "shift": False}


@pytest.fixture(scope="module")
def joint(grid, spectrum):
    parts = [spectrum.between(2.3, 3.7).replace(name=AWKWARD), spectrum.between(3.7, 5.3)]
    return tierra.fit([grid], parts, self_test=False, priors={"tint": (120, 250)})


@pytest.fixture(scope="module")
def toy_fit():
    return tierra.fit(toy_grid(), observe(toy_depth(0.5, 1)), **BARE)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
@pytest.mark.parametrize("name", [AWKWARD, "Mollière’s α Čen, Łódź ≥ 2µm² 木星 Спектр\N{NO-BREAK SPACE}\x07"])
def test_the_table_and_the_paragraph_compile_with_their_references(name, tmp_path):
    folder = tmp_path / "out"
    tables = {"H2O": {"doi": ["10.1093/mnras/a_b(1)"]}}
    provenance = {"codes": {"petitRADTRANS": name, "tierra": "0"}, "opacities": tables}
    parameters = dict(zip(("log_metallicity", name), toy_grid().parameters.values(), strict=True))
    grid = tierra.Grid(
        parameters, *in_memory(toy_grid()), name=name, units={name: name}, provenance=provenance
    )
    data = observe(toy_depth(0.5, 1), name=name, segment=np.where(LOWER > 4, name, "b"))
    tierra.write_fit(tierra.fit([grid, toy_grid()], data, self_test=False), folder, figures=False)
    (folder / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{natbib}\begin{document}\input{methods}\par\input{summary}"
        r"\bibliographystyle{plainnat}\bibliography{references}\end{document}"
    )
    typeset = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-no-shell-escape", "paper"]
    for words in (typeset, ["bibtex", "paper"], typeset, typeset):
        done = subprocess.run(
            words, cwd=folder, capture_output=True, text=True, errors="replace", check=False
        )
        assert done.returncode == 0, done.stdout
    assert "undefined" not in done.stdout


def test_the_table_has_symbols_limits_offsets_and_no_file_name(joint):
    table = latex.tables(joint)["summary.tex"]
    wanted = [r"\mathrm{[M/H]}", r"\mathrm{C/O}", r"T_\mathrm{int}", r"\chi^2", "offset, 3.7", "& $< 1."]
    assert [text for text in wanted if text not in table] == []
    assert ".csv" not in table


@pytest.mark.parametrize(
    ("interval", "finest", "expected"),
    [
        (Interval(1.234, 0.987, 1.5, (False, False)), 0, "1.23^{+0.27}_{-0.24}"),
        (Interval(1.0, 1.0, 1.0013, (True, False)), 0.3, "< 1.01"),
        (Interval(1.9, 1.62, 2.0, (False, True)), 0, "> 1.62"),
        (Interval(-1.2, -11.3, 0.1, (False, False)), 2, "-1.2^{+1.3}_{-10.1}"),
    ],
)
def test_digits(interval, finest, expected):
    assert quoted(interval, finest).mathematics == expected


def test_the_paragraph_says_what_was_used_and_no_more(joint, toy_fit):
    full, bare = (" ".join(methods.paragraph(result).split()) for result in (joint, toy_fit))
    assert "grey cloud" in full
    assert "T_\\mathrm{int}$: uniform 120 to 250" in full
    assert "2 independent depth offsets" in full
    assert "grey cloud" not in bare
    assert "held out" not in bare
    assert "Rackham" not in methods.bibliography(full)
    flat = tierra.fit(toy_grid(), observe(np.full(WAVELENGTH.size, 0.02)), self_test=False)
    assert "We find" not in methods.paragraph(flat)


def test_figures_use_given_names_and_never_a_files(joint):
    figure = joint.plot()
    names = [text.get_text() for text in figure.legends[0].get_texts()]
    assert names[2] == AWKWARD.replace("$", r"\$")
    assert names[3].endswith("µm")
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert joint.corner()._repr_png_().startswith(b"\x89PNG")
    assert len(set(COLOURS)) == 10


def test_thousands_of_bins_are_shown_rebinned():
    edges = np.linspace(LOWER[0], UPPER[-1], 3001)
    depth = np.interp((edges[1:] + edges[:-1]) / 2, WAVELENGTH, toy_depth(0.5, 1))
    found = tierra.fit(toy_grid(), tierra.Spectrum(edges[:-1], edges[1:], depth, 3e-4), **BARE)
    shown = found.plot().axes[0].containers[0].lines[0]
    assert 150 < len(shown.get_xdata()) < 250
    np.testing.assert_allclose(
        shown.get_ydata(), np.interp(shown.get_xdata(), WAVELENGTH, toy_depth(0.5, 1)) * 1e6, atol=8
    )


def test_the_smooth_model_is_finer_than_the_bins_and_agrees_with_them(example_fit):
    wavelength, best, _ = example_fit.smooth_model
    data = example_fit.model.data
    inner = slice(1, -1)
    rebinned = oracle.bin_shifted(wavelength, best, data.lower[inner], data.upper[inner], [0])
    assert wavelength.size > len(data)
    assert np.std(np.ravel(rebinned) - example_fit.best_model[inner]) < 0.1 * np.std(example_fit.best_model)
    assert np.mean(rebinned) == pytest.approx(example_fit.best_model[inner].mean(), abs=5e-6)


def test_model_at_a_node_is_that_model_with_an_offset(toy_fit):
    found = toy_fit.model_at(log_metallicity=1, other=2)
    assert np.ptp(found.depth - oracle.bin_shifted(WAVELENGTH, toy_depth(1, 2), LOWER, UPPER, [0])) < 2e-6
    assert toy_fit.model_at().depth == pytest.approx(toy_fit.best_model)
    with pytest.raises(tierra.InputError, match="not a free parameter"):
        toy_fit.model_at(cloud_level=0)


def test_to_arviz(example_fit, joint):
    arviz = pytest.importorskip("arviz")
    for result in (example_fit, joint):
        found = result.to_arviz()
        assert float(found.posterior["log_metallicity"].median()) == pytest.approx(result.estimate, abs=1e-3)
    assert float(arviz.rhat(example_fit.to_arviz())["log_metallicity"]) < 1.05


def test_reprs_are_short_and_keep_names_as_text(example_fit, joint, grid, spectrum):
    many = tierra.fit_many(grid, spectrum, np.tile(spectrum.depth, (40, 1)), self_test=False)
    for value in (example_fit, joint, grid, spectrum.replace(name=AWKWARD), many):
        assert len(repr(value)) < 120
        assert len(value._repr_html_()) < 3000
        assert "<b>$" not in value._repr_html_()


def test_model_at_refuses_what_the_prior_would_clamp(joint):
    with pytest.raises(tierra.InputError, match="tint, within this fit's prior"):
        joint.model_at(tint=280)
