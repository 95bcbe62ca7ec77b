"""Recovering held-out models, and what follows when that fails."""

import numpy as np
import pytest

import tierra
from helpers import BARE, observe, toy_depth, toy_grid
from tierra.fitting.inputs.problem import set_up
from tierra.fitting.likelihood.building import ROUGH, projection_of
from tierra.fitting.trust import self_test


def test_a_grid_that_cannot_be_interpolated_fails():
    zigzag = toy_grid((0, 1, 2, 3, 4), depth=lambda z, other: toy_depth([0, 3, 2, 1, 4][int(z)], other))
    assert (
        "self_test_failed"
        in tierra.fit(zigzag, observe(toy_depth(0.5, 1)), interpolation_error=False).reasons
    )


def test_a_target_with_two_values_cannot_be_tested():
    found = tierra.fit(toy_grid((-1, 2)), observe(toy_depth(0.4, 1)))
    assert "self_test_failed" in found.reasons
    assert found.estimate == pytest.approx(0.4, abs=0.3)


def fit_whose_test_needs(weight, monkeypatch):
    """Fit a grid with one node off its line, in a self-test whose trials cover only from `weight` up."""

    def recover(problem, projection, fold, axis, stream):
        centre = 0.0 if problem.error_weight >= weight else 100.0
        return [tierra.Interval(centre, centre - 10, centre + 10, (False, False))] * len(fold.truths)

    monkeypatch.setattr(self_test, "_recover", recover)
    grid = toy_grid(range(-1, 4), depth=lambda z, other: toy_depth(z + 0.2 * (z == 1), other))
    options = BARE | {"interpolation_error": True, "self_test": True}
    return tierra.fit(grid, observe(toy_depth(1.5, 1), 2e-5), **options)


def test_the_error_is_raised_until_the_test_passes_and_the_fit_uses_it(monkeypatch):
    fits = [fit_whose_test_needs(weight, monkeypatch) for weight in (1, 4, 16, 64)]
    assert [found.self_test.error_weight for found in fits] == [1, 4, 16, 16]
    assert ["self_test_failed" in found.reasons for found in fits] == [False, False, False, True]
    widths = [found.upper - found.lower for found in fits]
    assert widths[1] > 1.1 * widths[0]
    assert widths[2] > 1.1 * widths[1]


def test_each_attempt_has_fresh_trials():
    grid = toy_grid(range(-1, 4), depth=lambda z, other: toy_depth(z + 0.1 * (z == 1), other))
    data = observe(toy_depth(1.5, 1), 2e-5)
    [problem] = set_up([grid], data, tierra.Settings(**BARE), None)
    projection = projection_of(problem, ROUGH)
    first, second = (
        self_test._attempt(problem, projection, "log_metallicity", attempt) for attempt in (0, 1)
    )
    assert not np.isin(first.estimate, second.estimate).any()


def test_another_target_that_fails_is_widened_and_nothing_else_changes(grid, spectrum):
    usual = tierra.fit(grid, spectrum, model_error=0)
    found = tierra.fit(grid, spectrum, model_error=0, target="carbon_to_oxygen")
    assert (found.self_test.axis, found.self_test.passed) == ("carbon_to_oxygen", True)
    assert list(found.model_error.parts) == ["interpolation"]
    assert found.intervals["log_metallicity"] == usual.interval
