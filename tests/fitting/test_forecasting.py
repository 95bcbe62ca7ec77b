import numpy as np
import pytest

import tierra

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
