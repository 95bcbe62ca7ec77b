"""Each bin given all the others: leave-one-out densities, and the discrepancy that the fit infers."""

from dataclasses import dataclass

import numpy as np

from tierra import kernels
from tierra.arrays import FloatArray, IndexArray
from tierra.fitting.model import Model
from tierra.fitting.noise import Noise
from tierra.fitting.priors import inflation_names

_BAND_STREAM = 1 << 61


@dataclass(frozen=True)
class Pointwise:
    """Each is `[samples, bins]`, but for the band."""

    model: FloatArray
    """The forward model with its offsets."""
    corrected: FloatArray
    """The same, plus the expected discrepancy and interpolation error."""
    log_density: FloatArray
    band: FloatArray
    """Each sample's band centre in microns, or NaN without one."""


def _drawn_band(noise: Noise, precision: FloatArray, along: FloatArray, seed: int) -> IndexArray:
    """Draw from the bands' conditional posterior; the index after the last means none."""
    pivot = 1 + precision @ (noise.bands**2).T
    overlap = (along * precision) @ noise.bands.T
    prior_odds = noise.band_probability / (1 - noise.band_probability) / max(len(noise.bands), 1)
    log_odds = np.column_stack(
        [0.5 * (overlap**2 / pivot - np.log(pivot)) + np.log(prior_odds), np.zeros(len(along))]
    )
    gumbel = -np.log(-np.log(kernels.standard_uniform(log_odds.shape, seed=seed, stream=_BAND_STREAM)))
    return np.asarray(np.argmax(log_odds + gumbel, axis=1))


def pointwise(model: Model, depth: FloatArray, points: FloatArray, seed: int) -> Pointwise:
    noise = model.noise
    data = model.data
    spectra = model.predict(points)
    inflation = np.array([model.values_of(name, points) for name in inflation_names(data)]).T[:, data.segment]
    white = data.whiten((depth - spectra) / inflation)
    precision = 1 / (1 + model.values_of("discrepancy", points)[:, None] ** 2 * noise.discrepancy)
    chosen = _drawn_band(noise, precision, white @ noise.modes.T, seed)
    band = np.vstack([noise.bands, np.zeros(len(noise.modes))])[chosen]
    # Each sample's whitened precision is 1 - rows' shares rows - column column'.
    column = (
        (band * precision) @ noise.modes / np.sqrt(1 + np.sum(band**2 * precision, axis=1, keepdims=True))
    )
    rows = np.vstack([noise.removed, noise.modes])
    shares = np.column_stack([np.ones((len(points), len(noise.removed))), 1 - precision])
    explained = (shares * (white @ rows.T)) @ rows + column * np.sum(column * white, axis=1, keepdims=True)
    gradient = white - explained
    own = np.ones(len(data))
    if data.decorrelation is not None:
        gradient, rows, column = (part @ data.decorrelation for part in (gradient, rows, column))
        own = np.sum(data.decorrelation**2, axis=0)
    # A segment's only bin has no prediction at all, since its offset is free.
    diagonal = np.maximum(own - shares @ rows**2 - column**2, 1e-12)
    offsets = noise.removed[: len(data.segments)]
    return Pointwise(
        model=spectra + data.colour(white @ offsets.T @ offsets) * inflation,
        corrected=spectra + data.colour(explained) * inflation,
        log_density=0.5 * (np.log(diagonal / (2 * np.pi)) - gradient**2 / diagonal)
        - np.log(inflation * data.sigma),
        band=np.append(np.exp(noise.band_centres), np.nan)[chosen],
    )
