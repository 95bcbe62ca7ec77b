import numpy as np
import pytest

import tierra
from helpers import part_of

TRUTH = {"log_metallicity": 0.8}


def test_transits_help_less_than_the_noise_alone_would_say(grid, spectrum):
    found = tierra.forecast(grid, spectrum, truth=TRUTH, transits=[0.25, 4], trials=60)
    assert found.width[0] / 4 < found.floor <= found.width[1] < found.width[0]
    assert found.coverage.min() > 0.8
    assert found.accepted.min() > 0.5
    assert found.plot()._repr_png_().startswith(b"\x89PNG")
    assert "coverage" in found._repr_html_()


def test_without_nuisances_the_width_falls_as_the_root_of_the_transits(grid, spectrum):
    others = {"tint": 200, "heat_redistribution": 0.45, "carbon_to_oxygen": 0.4}
    off = dict.fromkeys(["discrepancy", "cloud", "feature_scale", "dilution", "interpolation_error"], False)
    correlated = spectrum.replace(covariance=np.diag(spectrum.sigma**2))
    found = tierra.forecast(grid, correlated, TRUTH, [4, 16], trials=30, priors=others, model_error=0, **off)
    assert found.width[0] / found.width[1] == pytest.approx(2, rel=0.15)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"truth": {"metallicity": 1}}, "metallicity"),
        ({"truth": {"log_metallicity": 9}}, "within what the grid"),
        ({"truth": 1.0}, "must map"),
        ({"transits": [0]}, "positive"),
    ],
)
def test_refusals(grid, spectrum, arguments, cause):
    with pytest.raises(tierra.InputError, match=cause):
        tierra.forecast(grid, spectrum, **arguments)


def test_the_manual_s_truth_serves_a_fit_with_a_fixed_axis(grid, spectrum):
    sliced = part_of(grid, grid.parameters["heat_redistribution"] == 0.5)
    options = {"priors": {"tint": 200}, "self_test": False}
    result = tierra.fit(sliced, spectrum, **options)
    names = [*sliced.parameters, "discrepancy"]
    truth = {name: result.summaries[name]["median"] for name in names if name in result.summaries}
    found = tierra.forecast(sliced, spectrum, truth | sliced.fixed, [1], trials=20, **options)
    assert found.width[0] == pytest.approx(result.upper - result.lower, rel=0.6)
    with pytest.raises(tierra.InputError, match="holds heat_redistribution at 0.5"):
        tierra.forecast(sliced, spectrum, {"heat_redistribution": 0.4})
