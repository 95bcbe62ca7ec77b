"""The chi-squares of many fixed atmospheres, as papers take them and with what those neglect."""

from typing import NamedTuple

import numpy as np

from tierra.arrays import FloatArray
from tierra.fitting.algebra import leading_directions
from tierra.fitting.findings.setting_up import source_of
from tierra.fitting.inputs.priors import PPM, prior_draws
from tierra.fitting.inputs.problem import Problem

CODES_DIFFER = 0.3
"""Another code's spectrum of an atmosphere differs, smoothly, by about this share of its features."""
_STARS = 256
# A shape with less variance than this, beside the noise, changes no chi-square.
_NEGLIGIBLE = 1e-3


class Scores(NamedTuple):
    usual: FloatArray
    """With free offsets and the errors as given."""
    with_star: FloatArray
    """The same, with the star's imprint as further noise."""
    lenient: FloatArray
    """And also with a discrepancy in proportion to the atmosphere's own features."""


def _stellar_imprints(problem: Problem) -> FloatArray:
    """Return `[shapes, bins]` with standard normal heights: what the prior's spots do to a flat spectrum."""
    predictor = problem.flat.predictor
    imprints = predictor.predict(prior_draws(predictor.free, _STARS)) - problem.source.baseline
    return np.asarray(imprints / np.sqrt(_STARS))


class Scorer:
    """It works in the few directions that the cells, the noise's shapes and the data span."""

    def __init__(self, problem: Problem) -> None:
        data = problem.data
        weights = source_of(problem).bin_weights
        groups = [
            data.members,
            weights,
            problem.noise.correlated / PPM,
            _stellar_imprints(problem) if problem.settings.star else weights[:0],
            data.depth[None] - problem.source.baseline,
        ]
        triangle = np.asarray(np.linalg.qr(data.whiten(np.vstack(groups)).T, mode="r"))
        # The first directions are the offsets', and are left out.
        columns = triangle[len(data.members) :].T
        _, self._cells, smooth, stellar, [self._observed] = np.split(
            columns, np.cumsum([len(group) for group in groups[:-1]])
        )
        self._shares = weights.sum(axis=1) / weights.sum()
        self._stellar = np.empty((0, columns.shape[1]))
        self._damping = np.empty(0)
        if len(stellar):
            self._stellar, variances = leading_directions(stellar, _NEGLIGIBLE)
            self._damping = 1 - (1 + variances) ** -0.5
        self._smooth = self._stellar[:0]
        self._smooth_variances = np.empty(0)
        if len(smooth):
            self._smooth, self._smooth_variances = leading_directions(self._beside_star(smooth), _NEGLIGIBLE)

    def _beside_star(self, rows: FloatArray) -> FloatArray:
        """Whiten the noise again, now with the star's imprint in it."""
        return np.asarray(rows - (rows @ self._stellar.T * self._damping) @ self._stellar)

    def __call__(self, spectra: FloatArray) -> Scores:
        """Of `[atmospheres, cells]`, above the planet's depth."""
        misses = self._observed - spectra @ self._cells
        damped = self._beside_star(misses)
        with_star = np.sum(damped**2, axis=1)
        features = (spectra - (spectra @ self._shares)[:, None]) ** 2 @ self._shares
        variances = CODES_DIFFER**2 * features[:, None] * self._smooth_variances
        forgiven = np.sum((damped @ self._smooth.T) ** 2 * variances / (1 + variances), axis=1)
        return Scores(np.sum(misses**2, axis=1), with_star, with_star - forgiven)
