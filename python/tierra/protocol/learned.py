"""The tanh network and ridge regression, each fitted to several versions of one training set at once."""

from dataclasses import dataclass

import numpy as np

from tierra import kernels
from tierra.arrays import AnyArray, FloatArray, Json
from tierra.protocol.draws import STREAMS, Draws

_BETA_1 = 0.9
_BETA_2 = 0.999
_EPSILON = 1e-8


@dataclass(frozen=True)
class Regressor:
    """`tanh(x @ weights + bias) @ output + intercept` on projected spectra; ridge has no `output` or tanh."""

    weights: FloatArray
    bias: FloatArray
    output: FloatArray | None
    intercept: float

    def predict(self, templates: FloatArray, noise: FloatArray) -> FloatArray:
        """Return `[cases, states, draws]` for `templates[states, cases, bins]` plus each draw of noise."""
        # The first layer is linear, so the shared noise passes through it once.
        from_noise = (noise.reshape(-1, noise.shape[-1]) @ self.weights).reshape(*noise.shape[:2], -1)
        from_signal = (templates @ self.weights + self.bias).swapaxes(0, 1)[:, :, None]
        if self.output is None:
            return np.asarray((from_signal + from_noise)[..., 0] + self.intercept)
        hidden = from_signal.astype(np.float32) + from_noise.astype(np.float32)
        output = np.tanh(hidden, out=hidden) @ self.output.astype(np.float32)
        return np.asarray(output.astype(np.float64) + self.intercept)

    def arrays(self) -> dict[str, FloatArray]:
        return {key: np.asarray(value) for key, value in vars(self).items() if value is not None}


@dataclass(frozen=True)
class TrainingSet:
    inputs: FloatArray
    """Standardised `[versions, rows, bins]`."""
    mean: FloatArray
    scale: FloatArray
    target: FloatArray

    @classmethod
    def standardising(cls, inputs: FloatArray, target: FloatArray) -> TrainingSet:
        """Standardise `inputs` in place."""
        mean = np.full(len(target), 1 / len(target)) @ inputs
        inputs -= mean[:, None]
        scale = np.sqrt(np.einsum("vrb,vrb->vb", inputs, inputs) / len(target))
        scale[scale == 0] = 1
        inputs *= 1 / scale[:, None]
        return cls(inputs, mean, scale, target)

    def regressor(
        self, version: int, weights: AnyArray, bias: AnyArray, output: FloatArray | None, intercept: float
    ) -> Regressor:
        """Fold the standardisation into the first layer."""
        folded = weights / self.scale[version][:, None]
        return Regressor(folded, bias - self.mean[version] @ folded, output, intercept)


def fit_ridges(data: TrainingSet, penalty: float) -> list[Regressor]:
    centre = float(data.target.mean())
    ridges = []
    for version, inputs in enumerate(data.inputs):
        weights = np.linalg.solve(
            inputs.T @ inputs + penalty * np.eye(inputs.shape[1]), (data.target - centre) @ inputs
        )
        ridges.append(data.regressor(version, weights[:, None], np.zeros(1), None, centre))
    return ridges


def _layers(flat: AnyArray, bins: int, units: int) -> tuple[AnyArray, AnyArray, AnyArray]:
    """View each network's parameters as its first layer (bias last), its output layer and its intercept."""
    first = (bins + 1) * units
    return flat[:, :first].reshape(-1, bins + 1, units), flat[:, first:-1, None], flat[:, -1:, None]


def fit_networks(data: TrainingSet, settings: Json, draws: Draws) -> list[Regressor]:
    """Train one network for each version with Adam, from the same weights and on the same batches."""
    versions, rows, bins = data.inputs.shape
    units = settings["hidden_units"]
    size = settings["batch_size"]
    centre = float(data.target.mean())
    spread = float(data.target.std()) or 1.0
    # A column of ones carries the bias.
    inputs = np.ones((versions, rows, bins + 1), np.float32)
    inputs[..., :bins] = data.inputs
    batches = draws.indices("batches", (settings["updates"], size), rows)
    targets = ((data.target - centre) / spread).astype(np.float32)[:, None]

    parameters, gradient, velocity, energy, scratch = np.zeros(
        (5, versions, (bins + 2) * units + 1), np.float32
    )
    first, second, intercept = _layers(parameters, bins, units)
    first_gradient, second_gradient, intercept_gradient = _layers(gradient, bins, units)
    initial = kernels.standard_normal((bins + 1, units), seed=draws.seed, stream=STREAMS["initial_weights"])
    first[:, :bins] = initial[:bins] / np.sqrt(bins)
    second[..., 0] = initial[bins] / np.sqrt(units)

    batch = np.empty((versions, size, bins + 1), np.float32)
    hidden = np.empty((versions, size, units), np.float32)
    # Half a batch is small enough for OpenBLAS to multiply without packing, which is a quarter faster.
    parts = 2 - size % 2
    batch_parts = batch.reshape(versions, parts, -1, bins + 1)
    hidden_parts = hidden.reshape(versions, parts, -1, units)
    part_gradients = np.empty((versions, parts, bins + 1, units), np.float32)
    for step, chosen in enumerate(batches, start=1):
        inputs.take(chosen, axis=1, out=batch, mode="clip")
        np.matmul(batch_parts, first[:, None], out=hidden_parts)
        np.tanh(hidden, out=hidden)
        error = hidden @ second
        error += intercept - targets[chosen]
        error *= 2 / size
        np.matmul(hidden.mT, error, out=second_gradient)
        np.add.reduce(error, axis=1, keepdims=True, out=intercept_gradient)
        np.subtract(1, np.square(hidden, out=hidden), out=hidden)
        hidden *= error
        np.add.reduce(np.matmul(batch_parts.mT, hidden_parts, out=part_gradients), axis=1, out=first_gradient)
        first_gradient *= second.mT

        # The moments are kept without their (1 - beta) factors, which join the bias corrections.
        velocity *= _BETA_1
        velocity += gradient
        energy *= _BETA_2
        energy += np.square(gradient, out=scratch)
        root = ((1 - _BETA_2) / (1 - _BETA_2**step)) ** 0.5
        np.sqrt(energy, out=scratch)
        scratch += _EPSILON / root
        np.divide(velocity, scratch, out=scratch)
        scratch *= settings["learning_rate"] * (1 - _BETA_1) / (1 - _BETA_1**step) / root
        parameters -= scratch
    return [
        data.regressor(
            v,
            first[v, :bins],
            first[v, bins],
            second[v, :, 0].astype(np.float64) * spread,
            centre + spread * intercept[v].item(),
        )
        for v in range(versions)
    ]
