"""The Rust kernels.

All take any real dtype and memory layout, release the GIL, use the CPU's widest SIMD and every thread
allowed, survive a fork, and give the same bits at any thread count. Bad input raises `ValueError`.
"""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tierra import _core
from tierra.arrays import FloatArray, as_floats, as_integer, as_number, in_unit
from tierra.errors import InputError

if TYPE_CHECKING:
    from tierra.atmosphere.model import Atmosphere

__all__ = [
    "Binner",
    "Posterior",
    "bin_shifted",
    "bounded_log_prior",
    "enumerate_posterior",
    "enumerate_subsets",
    "instruction_set",
    "set_threads",
    "standard_normal",
    "standard_uniform",
    "threads",
    "transit_depths",
]

type Curve = float | tuple[ArrayLike, ArrayLike]
"""A constant, or (wavelength, value) knots that are joined by straight lines."""


def as_knots(name: str, curve: Curve | None) -> tuple[FloatArray, FloatArray] | None:
    """Return a curve as ascending knots; a constant has one."""
    if curve is None:
        return None
    table = as_floats(name, curve)
    if table.ndim == 0:
        table = np.array([[1.0], [table]])
    if table.ndim != 2 or len(table) != 2:
        raise InputError(f"{name} must be a number or a pair of arrays (wavelength, value)")
    order = np.argsort(table[0])
    return table[0][order], table[1][order]


class Binner:
    """The weights of `bin_shifted` for one wavelength axis; call it on any number of spectra."""

    def __init__(
        self,
        wavelength: ArrayLike,
        lower: ArrayLike,
        upper: ArrayLike,
        shifts: ArrayLike = (0.0,),
        *,
        resolving_power: Curve | None = None,
        throughput: Curve | None = None,
    ) -> None:
        lower = in_unit("lower", lower, "micron")
        shifts = np.atleast_1d(in_unit("shifts", shifts, "micron"))
        self._shape = (shifts.size, lower.size)
        self._weights = _core.Binner(
            in_unit("wavelength", wavelength, "micron"),
            lower,
            in_unit("upper", upper, "micron"),
            shifts,
            as_knots("resolving_power", resolving_power),
            as_knots("throughput", throughput),
        )

    def __call__(self, depth: ArrayLike) -> FloatArray:
        """Return `[..., shifts, bins]` for `depth[..., points]`."""
        if type(depth) is np.ndarray and depth.dtype == np.float32:
            values = np.require(depth, requirements=["C", "A"])
        else:
            values = as_floats("depth", depth)
        out = np.empty(values.shape[:-1] + self._shape)
        self._weights.apply(values, out)
        return out


def bin_shifted(
    wavelength: ArrayLike,
    depth: ArrayLike,
    lower: ArrayLike,
    upper: ArrayLike,
    shifts: ArrayLike,
    *,
    resolving_power: Curve | None = None,
    throughput: Curve | None = None,
) -> FloatArray:
    """Return the exact mean of piecewise-linear spectra over each `[lower + shift, upper + shift]`.

    Args:
        wavelength: `[points]` microns, ascending or descending.
        depth: `[..., points]`, in any unit.
        lower: `[bins]` microns. Bins may overlap or leave gaps.
        upper: `[bins]` microns.
        shifts: `[shifts]` microns.
        resolving_power: First convolves with a Gaussian whose FWHM is wavelength / R.
        throughput: Weights the mean within each bin.

    Returns:
        `[..., shifts, bins]`, in the unit of `depth`.

    Raises:
        InputError: If a bin lies outside the model or holds a depth that is not finite, or the model has
            fewer than two points in an FWHM.
    """
    binner = Binner(wavelength, lower, upper, shifts, resolving_power=resolving_power, throughput=throughput)
    return binner(depth)


def transit_depths(
    atmosphere: "Atmosphere",
    temperature: ArrayLike,
    mixing_ratios: Mapping[str, ArrayLike],
    **others: ArrayLike,
) -> tuple[FloatArray, FloatArray]:
    """Return the transmission spectrum of any profiles of temperature and composition.

    Args:
        atmosphere: Gives the planet, the gases' opacities and the wavelengths. Its chemistry plays no part.
        temperature: `[..., levels]` kelvin, at `atmosphere.pressures`.
        mixing_ratios: By gas, `[..., levels]` by volume. H2 and He fill what is left, with He/H2 = 0.17.
        **others: `[...]` values of `mass`, `log_cloud_top`, `clear_fraction`, `log_haze` and `haze_slope`.

    Returns:
        Microns, and `[..., wavelengths]` fractional depths whose means are the planet's.

    Raises:
        InputError: If a gas is unknown, a value is impossible, or the shapes do not agree.
    """
    return atmosphere.through_profiles(temperature, mixing_ratios, others)


class Posterior(NamedTuple):
    """One value for each observation."""

    mean: FloatArray
    lower: FloatArray
    upper: FloatArray
    envelope_lower: FloatArray
    envelope_upper: FloatArray
    min_chi2: FloatArray
    log_evidence: FloatArray


def enumerate_posterior(
    observations: ArrayLike, spectra: ArrayLike, labels: ArrayLike, sigma: ArrayLike, *, level: float = 0.9
) -> Posterior:
    """Return the exact posterior of a label over a finite support, for each observation.

    Each template has equal prior mass and the weight exp(-chi2 / 2), after a free offset is projected out.

    Args:
        observations: `[n, bins]`.
        spectra: The templates, `[states, nuisance, bins]` or `[states, bins]`, in the same unit.
        labels: `[states]`.
        sigma: `[bins]` errors, in the same unit as the spectra.
        level: The intervals' probability.

    Returns:
        `lower` and `upper` are the smallest labels whose cumulative mass reaches (1 -+ level) / 2. The
        envelope spans those intervals, conditional on each nuisance. `log_evidence` is ln mean
        exp(-chi2 / 2): it leaves out the factor that depends on `sigma` alone.

    Raises:
        InputError: If the shapes disagree, a value is not finite, or an error is not positive.
    """
    return enumerate_subsets(observations, spectra, labels, sigma, [(None, None)], level=level)[0]


def enumerate_subsets(
    observations: ArrayLike,
    spectra: ArrayLike,
    labels: ArrayLike,
    sigma: ArrayLike,
    subsets: Sequence[tuple[ArrayLike | None, int | None]],
    *,
    level: float = 0.9,
) -> list[Posterior]:
    """Return `enumerate_posterior` for several parts of one support, at little more than the cost of one.

    Args:
        observations: As for `enumerate_posterior`.
        spectra: Likewise.
        labels: Likewise.
        sigma: Likewise.
        subsets: Each is a mask of the states and the index of one nuisance, where None means all.
        level: The intervals' probability.

    Returns:
        One posterior for each subset.

    Raises:
        InputError: As `enumerate_posterior` does, or if the subsets share no state.
    """
    fields = _core.enumerate_posterior(
        as_floats("observations", observations),
        as_floats("spectra", spectra),
        as_floats("labels", labels),
        as_floats("sigma", sigma),
        as_number("level", level, 0, 1),
        [
            (
                None if mask is None else (as_floats("mask", mask).ravel() != 0).tolist(),
                None if index is None else as_integer("nuisance", index),
            )
            for mask, index in subsets
        ],
    )
    size = len(Posterior._fields)
    return [Posterior(*fields[start : start + size]) for start in range(0, len(fields), size)]


def _random(shape: Any, seed: int, stream: int, *, normal: bool) -> FloatArray:
    sizes = [as_integer("shape", size, high=2**48) for size in (shape if np.iterable(shape) else [shape])]
    if math.prod(sizes) > 2**40:
        raise InputError(f"shape {shape} is too large to hold in memory")
    out = np.empty(sizes)
    _core.fill_random(out.reshape(-1), as_integer("seed", seed), as_integer("stream", stream), normal)
    return out


def standard_normal(shape: int | Sequence[int], *, seed: int, stream: int = 0) -> FloatArray:
    """Return standard normals from Philox4x32-10 and the Box-Muller transform.

    Value `i`, in C order, depends on `(seed, stream, i)` alone, so a longer draw starts with a shorter one.

    Args:
        shape: That of the result.
        seed: From 0 to 2**64 - 1.
        stream: Likewise. Streams are independent.

    Raises:
        InputError: If an argument is not a whole number in its range.
    """
    return _random(shape, seed, stream, normal=True)


def standard_uniform(shape: int | Sequence[int], *, seed: int, stream: int = 0) -> FloatArray:
    """Return uniforms on the open interval (0, 1).

    Args:
        shape: That of the result.
        seed: As for `standard_normal`.
        stream: Likewise. A stream's uniforms share their bits with its normals, so use another for those.
    """
    return _random(shape, seed, stream, normal=False)


def bounded_log_prior(raw: ArrayLike, anchor: ArrayLike, scale: ArrayLike) -> FloatArray:
    """Return, elementwise, the log prior that makes q = sigmoid(anchor + scale * raw) uniform on (0, 1).

    It is ln q + ln(1 - q) + ln scale, less a quadratic guard beyond |z| = 30, and integrates to one over
    `raw`. The arguments broadcast, and NaN propagates.

    Args:
        raw: The sampler's unbounded coordinate.
        anchor: The logit of q at a raw coordinate of 0.
        scale: The change in that logit for each unit of `raw`.

    Raises:
        InputError: If a scale is not positive and finite.
    """
    arrays = [as_floats(name, value) for name, value in (("raw", raw), ("anchor", anchor), ("scale", scale))]
    arrays = list(np.broadcast_arrays(*arrays))
    return _core.bounded_log_prior(*(array.ravel() for array in arrays)).reshape(arrays[0].shape)


def threads() -> int:
    """Return how many threads the kernels use."""
    return _core.threads()


def set_threads(count: int | None) -> None:
    """Use `count` threads, or with `None` the CPUs that this process was given."""
    _core.set_threads(0 if count is None else as_integer("threads", count, 1, _core.MAX_THREADS))


def instruction_set() -> str:
    """Return the name of the SIMD level chosen for this CPU."""
    return _core.instruction_set()
