"""An observed transmission spectrum."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tierra.arrays import AnyArray, BoolArray, FloatArray, IndexArray, in_unit
from tierra.errors import InputError
from tierra.kernels import Curve, as_knots
from tierra.shown import Shown

# Edges that were typed as a centre and a width miss a round number by a few bits.
_EDGE_ROUNDING = 1e-12
# NIRSpec's detectors meet near these microns, in G140H, G235H and G395H. A gap there may be half as wide.
_DETECTOR_GAPS = np.array([1.33, 2.23, 3.77])
_NEAR_DETECTOR_GAP = 0.005
# Any other gap must be this share of the wavelength.
_NARROWEST_GAP = 0.02
# Bins that never touch, as sparse photometry's do not, show no gap unless one is this much wider than most.
_GAP_OVER_TYPICAL = 5
_MOST_GAPS = 4
_IMPOSSIBLE_SIGMAS = 30
# As a share of the median error.
_COLLAPSED_ERROR = 0.01
_PER_BIN = ("lower", "upper", "depth", "sigma", "wavelength", "segment")


@dataclass(frozen=True)
class Reading:
    """Where a spectrum came from and how its file was understood."""

    path: str
    sha256: str
    summary: str
    rows_dropped: int


@dataclass(frozen=True)
class _Covariance:
    """A checked matrix. Copies of a spectrum share it, so that it is factorised once."""

    matrix: FloatArray

    def of(self, bins: IndexArray) -> _Covariance:
        if np.array_equal(bins, np.arange(len(self.matrix))):
            return self
        return _Covariance(self.matrix[np.ix_(bins, bins)])

    @cached_property
    def correlation_root(self) -> FloatArray | None:
        """None if the matrix is not positive definite."""
        from scipy.linalg import cholesky

        try:
            root: FloatArray = cholesky(self.matrix.T, lower=True, check_finite=False)
        except np.linalg.LinAlgError:
            return None
        root /= np.sqrt(np.diag(self.matrix))[:, None]
        return root


class Spectrum(Shown):
    """An observed spectrum, with its bins sorted by wavelength.

    Wavelengths are in microns and depths are fractions; astropy quantities are converted.

    Args:
        lower: Each bin's lower edge.
        upper: Each bin's upper edge.
        depth: Transit depths.
        sigma: Their errors: one for each bin, or one for all.
        wavelength: Bin centres, if they are not the midpoints.
        segment: Each bin's detector or order. A fit gives each segment its own offset and error inflation.
        covariance: `[bins, bins]`, in place of `sigma`, which becomes the root of its diagonal.
        resolving_power: For a Gaussian line-spread function: a number, or (wavelength, value) arrays.
        throughput: Weights within the bins, as (wavelength, value) arrays.
        gaps: Where detectors that `segment` does not mark may meet. By default, the gaps in the bins.
        masks: Ranges of microns whose bins were left out, which the methods paragraph states.
        name: What reports call it.
        reading: How `read_spectrum` understood its file.

    Raises:
        InputError: If shapes disagree, or a value is not finite or not plausible.
    """

    lower: FloatArray
    upper: FloatArray
    depth: FloatArray
    sigma: FloatArray
    wavelength: FloatArray
    segment: AnyArray

    def __init__(
        self,
        lower: ArrayLike,
        upper: ArrayLike,
        depth: ArrayLike,
        sigma: ArrayLike | None = None,
        *,
        wavelength: ArrayLike | None = None,
        segment: ArrayLike | None = None,
        covariance: ArrayLike | _Covariance | None = None,
        resolving_power: Curve | None = None,
        throughput: Curve | None = None,
        gaps: ArrayLike | None = None,
        masks: Sequence[tuple[float, float]] = (),
        name: str = "spectrum",
        reading: Reading | None = None,
    ) -> None:
        lower = in_unit("lower", lower, "micron")
        upper = in_unit("upper", upper, "micron")
        if lower.ndim != 1 or not lower.size or upper.shape != lower.shape:
            raise InputError("lower and upper must be one-dimensional, of one length, and not empty")
        is_new = covariance is not None and not isinstance(covariance, _Covariance)
        errors_matrix = _checked_covariance(covariance, lower.size) if is_new else covariance
        if isinstance(errors_matrix, _Covariance):
            if len(errors_matrix.matrix) != lower.size:
                raise InputError(f"there are {lower.size} bins, so the covariance must be replaced too")
            sigma = np.sqrt(np.diag(errors_matrix.matrix))
        if sigma is None:
            raise InputError("a spectrum needs sigma or a covariance matrix")
        errors = in_unit("sigma", sigma, "")
        centres = (lower + upper) / 2 if wavelength is None else wavelength
        columns: dict[str, AnyArray] = {
            "lower": lower,
            "upper": upper,
            "depth": in_unit("depth", depth, ""),
            "sigma": errors if errors.ndim else np.full(lower.size, errors),
            "wavelength": in_unit("wavelength", centres, "micron"),
            "segment": np.full(lower.size, "") if segment is None else np.asarray(segment).astype(str),
        }
        _check_columns(columns)
        order = np.argsort(columns["wavelength"], kind="stable")
        for key, values in columns.items():
            setattr(self, key, values[order])
        self._covariance = errors_matrix.of(order) if isinstance(errors_matrix, _Covariance) else None
        if is_new and self.correlation_root is None:
            raise InputError("the covariance is not positive definite")
        self.resolving_power = as_knots("resolving_power", resolving_power)
        self.throughput = as_knots("throughput", throughput)
        self.gaps = (
            _gaps(self.lower, self.upper) if gaps is None else np.ravel(in_unit("gaps", gaps, "micron"))
        )
        self.masks = list(masks)
        self.name = name
        self.reading = reading

    @property
    def covariance(self) -> FloatArray | None:
        """`[bins, bins]`, or None if the errors are independent."""
        return self._covariance.matrix if self._covariance else None

    @property
    def correlation_root(self) -> FloatArray | None:
        """The lower Cholesky factor of the errors' correlations, or None if there are none."""
        return self._covariance.correlation_root if self._covariance else None

    def __len__(self) -> int:
        return len(self.depth)

    def __repr__(self) -> str:
        return (
            f"<Spectrum {self.name}: {len(self)} bins, {self.lower.min():.4g}-{self.upper.max():.4g} micron>"
        )

    def replace(self, **changes: Any) -> Spectrum:
        """Return a copy with some of the constructor's arguments changed."""
        if "sigma" in changes:
            changes.setdefault("covariance", None)
        if "lower" in changes or "upper" in changes:
            changes.setdefault("wavelength", None)
            changes.setdefault("gaps", None)
        return Spectrum(**({name.lstrip("_"): value for name, value in vars(self).items()} | changes))

    def select(self, keep: BoolArray) -> Spectrum:
        """Return the bins where `keep` is true."""
        is_dropped = ~np.isin(np.arange(len(self)), np.arange(len(self))[keep])
        runs = np.flatnonzero(np.diff(is_dropped, prepend=False, append=False)).reshape(-1, 2).tolist()
        inner = [(start, stop) for start, stop in runs if start > 0 and stop < len(self)]
        return self._kept(keep, [(self.lower[start], self.upper[stop - 1]) for start, stop in inner])

    def _kept(self, keep: BoolArray, masks: list[tuple[float, float]]) -> Spectrum:
        if not np.any(keep):
            raise InputError(f"no bin is left of {self!r}; check the wavelength range and masks")
        covariance = self._covariance and self._covariance.of(np.arange(len(self))[keep])
        columns = {key: getattr(self, key)[keep] for key in _PER_BIN}
        # Dropping bins makes no gap between detectors.
        return self.replace(covariance=covariance, gaps=self.gaps, masks=self.masks + masks, **columns)

    def inside(self, low: Any = None, high: Any = None) -> BoolArray:
        """Return whether each bin lies wholly between `low` and `high`."""
        start, end = _limits(low, high)
        return (self.lower >= start - _EDGE_ROUNDING) & (self.upper <= end + _EDGE_ROUNDING)

    def between(self, low: Any = None, high: Any = None) -> Spectrum:
        """Return the bins wholly between `low` and `high` microns; either may be None."""
        return self._kept(self.inside(low, high), [])

    def mask(self, low: Any = None, high: Any = None) -> Spectrum:
        """Return the spectrum without the bins that overlap `low` to `high` microns."""
        start, end = _limits(low, high)
        keep = (self.upper <= start + _EDGE_ROUNDING) | (self.lower >= end - _EDGE_ROUNDING)
        mask = (max(start, self.lower.min()), min(end, self.upper.max()))
        return self._kept(keep, [] if keep.all() else [mask])


def _gaps(lower: FloatArray, upper: FloatArray) -> FloatArray:
    """Return the middles of the widest stretches that no bin covers, the widest first."""
    starts = np.maximum.accumulate(upper)[:-1]
    ends = np.minimum.accumulate(lower[::-1])[::-1][1:]
    if not starts.size:
        return np.empty(0)
    widths = ends / starts - 1
    reach = 1 + _NEAR_DETECTOR_GAP
    is_known = np.any(
        (starts[:, None] / reach < _DETECTOR_GAPS) & (ends[:, None] * reach > _DETECTOR_GAPS), axis=1
    )
    least = np.where(is_known, 2 * _NEAR_DETECTOR_GAP, _NARROWEST_GAP)
    found = np.flatnonzero(widths > np.maximum(least, _GAP_OVER_TYPICAL * np.median(widths)))
    widest = found[np.argsort(-widths[found], kind="stable")[:_MOST_GAPS]]
    return np.asarray((starts + ends)[widest] / 2)


def impossible_bin(depth: FloatArray, sigma: FloatArray, segment: AnyArray) -> tuple[int, str] | None:
    """Return the first bin that a failed light-curve fit must have left, and what is wrong with it."""
    for rows in (np.flatnonzero(segment == mark) for mark in np.unique(segment)):
        level = np.median(depth[rows])
        typical = np.median(sigma[rows])
        miss = np.abs(depth[rows] - level)
        is_far = (miss > _IMPOSSIBLE_SIGMAS * np.maximum(sigma[rows], np.median(miss))) & (
            miss > 0.9 * abs(level)
        )
        for row in rows[is_far | (sigma[rows] < _COLLAPSED_ERROR * typical)][:1]:
            return int(row), (
                f"has a depth of {depth[row]:.4g} and an error of {sigma[row]:.2g}, where the medians are "
                f"{level:.4g} and {typical:.2g}. That is no measurement; remove it"
            )
    return None


def _limits(low: Any, high: Any) -> tuple[float, float]:
    if np.ndim(low) or np.ndim(high):
        raise InputError("a wavelength range is two separate values, low and high")
    start = -np.inf if low is None else float(in_unit("low", low, "micron"))
    end = np.inf if high is None else float(in_unit("high", high, "micron"))
    if not start < end:
        raise InputError(f"a wavelength range must run from low to high, not from {start:g} to {end:g}")
    return start, end


def _check_columns(columns: dict[str, AnyArray]) -> None:
    lower = columns["lower"]
    upper = columns["upper"]
    for key, values in columns.items():
        if values.shape != lower.shape:
            raise InputError(f"{key} has shape {values.shape}, but there are {lower.size} bins")
        if key != "segment" and not np.isfinite(values).all():
            raise InputError(f"{key} is not finite in bin {np.argmin(np.isfinite(values))}")
    rules = {
        "0 < lower < upper": (lower > 0) & (lower < upper),
        "a positive sigma": columns["sigma"] > 0,
        "a depth and sigma below 1; divide ppm by 1e6 and percent by 100": (
            (np.abs(columns["depth"]) < 1) & (columns["sigma"] < 1)
        ),
    }
    for rule, holds in rules.items():
        if not holds.all():
            first = np.argmin(holds)
            raise InputError(f"bin {first} ({lower[first]:.6g} to {upper[first]:.6g} micron) needs {rule}")


def _checked_covariance(covariance: Any, bins: int) -> _Covariance:
    matrix = in_unit("covariance", covariance, "")
    if matrix.shape != (bins, bins):
        raise InputError(f"the covariance has shape {matrix.shape}, but there are {bins} bins")
    if not np.isfinite(matrix).all() or np.abs(matrix - matrix.T).max() > 1e-6 * np.abs(matrix).max():
        raise InputError("the covariance must be finite and symmetric")
    if np.any(np.diag(matrix) <= 0):
        raise InputError("the covariance is not positive definite")
    return _Covariance((matrix + matrix.T) / 2)
