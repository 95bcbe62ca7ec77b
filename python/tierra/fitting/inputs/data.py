"""The bins and errors of one or more spectra, joined end to end."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from tierra.arrays import BoolArray, FloatArray, IndexArray
from tierra.errors import InputError
from tierra.fitting.inputs.segments import Segmentation, distinct_names
from tierra.grid import Bins
from tierra.spectrum import Spectrum, impossible_bin

MAX_BINS = 20_000
MAX_SEGMENTS = 24
_ROUNDING_IN_BINS = 0.02

Spectra = Spectrum | Sequence[Spectrum]


def checked_spectra(given: Spectra) -> list[Spectrum]:
    spectra = list(given) if isinstance(given, Sequence) else [given]
    if not spectra or not all(isinstance(spectrum, Spectrum) for spectrum in spectra):
        raise InputError("spectrum must be a tierra.Spectrum, as read_spectrum returns, or a list of them")
    contents = {(spectrum.lower.tobytes(), spectrum.depth.tobytes()) for spectrum in spectra}
    if len(contents) < len(spectra):
        raise InputError("the same spectrum is given twice, which would count its data twice")
    _check_size(sum(map(len, spectra)), sum(np.unique(spectrum.segment).size for spectrum in spectra))
    return spectra


def require_possible_bins(given: Spectra) -> None:
    """For the jobs that use the depths. A file's reader has named the row already."""
    for spectrum in checked_spectra(given):
        if found := impossible_bin(spectrum.depth, spectrum.sigma, spectrum.segment):
            raise InputError(
                f"{spectrum.name}: the bin at {spectrum.wavelength[found[0]]:.4g} micron {found[1]}"
            )


def _check_size(bins: int, segments: int) -> None:
    if bins > MAX_BINS or segments > MAX_SEGMENTS:
        raise InputError(
            f"a fit takes at most {MAX_BINS:,} bins in {MAX_SEGMENTS} segments, "
            f"not {bins:,} in {segments}; bin the data more coarsely"
        )


class Data:
    """A *segment* is one data set's detector or order. Each has a free offset, unless it is tied.

    `members[free offsets, bins]` and `in_segment[segments, bins]` are 1 where a bin belongs, and else 0.
    """

    def __init__(self, spectra: list[Spectrum], segmentation: Segmentation) -> None:
        self.spectra = spectra
        self.segmentation = segmentation
        self.lower = self._joined("lower")
        self.upper = self._joined("upper")
        self.wavelength = self._joined("wavelength")
        self.depth = self._joined("depth")
        self.sigma = self._joined("sigma")
        self.source: IndexArray = np.repeat(np.arange(len(spectra)), [len(spectrum) for spectrum in spectra])
        self.segments = segmentation.segments
        _check_size(len(self), len(self.segments))
        self.segment: IndexArray = np.argmax(segmentation.labels[:, None] == np.array(self.segments), axis=1)
        groups = segmentation.groups
        if len(self) < len(groups) + 2:
            raise InputError(f"{len(self)} bins are too few to fit beside {len(groups)} free offsets")
        self.freedom = len(self) - len(groups)
        self.in_segment: FloatArray = np.eye(len(self.segments))[:, self.segment]
        self.members: FloatArray = np.array(
            [np.isin(segmentation.labels, group) for group in groups], np.float64
        )
        self.offset_of_bin: IndexArray = np.argmax(self.members, axis=0)
        self.offset_of_segment: IndexArray = np.argmax(self.members @ self.in_segment.T, axis=0)
        weights = self.members / self.sigma**2
        self.mean_weights = weights / weights.sum(axis=1, keepdims=True)

    def _joined(self, column: str) -> FloatArray:
        return np.concatenate([getattr(spectrum, column) for spectrum in self.spectra])

    def __len__(self) -> int:
        return len(self.sigma)

    @property
    def parts(self) -> dict[str, BoolArray]:
        """The bins of each data set or, in a lone file, of each instrument or order that it marks."""
        if len(self.spectra) == 1:
            marks = self.spectra[0].segment
            return {mark: marks == mark for mark in dict.fromkeys(marks.tolist())}
        names = distinct_names([spectrum.name for spectrum in self.spectra])
        return {name: self.source == at for at, name in enumerate(names)}

    def on_bins(self, kept: BoolArray) -> Data | None:
        """Return some of the bins, or None if they are too few to fit."""
        if kept.sum() < np.unique(self.segment[kept]).size + 2:
            return None
        by_source = [kept[self.source == at] for at in range(len(self.spectra))]
        spectra = [item.select(own) for item, own in zip(self.spectra, by_source, strict=True) if own.any()]
        return Data(spectra, self.segmentation.on_bins(kept))

    def mean_depths(self, depths: FloatArray) -> FloatArray:
        """Return the inverse-variance mean under each free offset, for `[..., bins]`."""
        return np.asarray(np.einsum("...b,sb->...s", depths, self.mean_weights))

    def centred(self, depths: FloatArray) -> FloatArray:
        """Return `[..., bins]` less those means."""
        return depths - self.mean_depths(depths)[..., self.offset_of_bin]

    def levels_at(self, microns: FloatArray, depths: FloatArray) -> FloatArray:
        """Return those means as `[..., microns]`: of the segments that span each, or else of the nearest."""
        spans = [(self.lower[own].min(), self.upper[own].max()) for own in self.in_segment > 0]
        distances = np.array([np.abs(microns - np.clip(microns, *span)) for span in spans])
        is_nearest = distances == distances.min(axis=0)
        levels = self.mean_depths(depths)[..., self.offset_of_segment]
        return np.asarray(levels @ is_nearest / is_nearest.sum(axis=0))

    def within(self, low: float, high: float) -> tuple[FloatArray, FloatArray]:
        """Return the bins' edges, with those that pass `low` or `high` only by rounding moved onto it."""
        slack = _ROUNDING_IN_BINS * (self.upper - self.lower)
        lower = np.where(self.lower > low - slack, np.maximum(self.lower, low), self.lower)
        return lower, np.where(self.upper < high + slack, np.minimum(self.upper, high), self.upper)

    def bins(self, lower: FloatArray, upper: FloatArray, shifts: FloatArray) -> list[Bins]:
        """Return each data set's share of these edges, with its response."""
        return [
            Bins(
                lower[self.source == at],
                upper[self.source == at],
                shifts,
                item.resolving_power,
                item.throughput,
            )
            for at, item in enumerate(self.spectra)
        ]

    def _through_roots(
        self, rows: FloatArray, apply: Callable[[FloatArray, FloatArray], FloatArray]
    ) -> FloatArray:
        """Replace each correlated data set's part of `rows[..., bins]` by `apply(its root, columns)`."""
        for at, spectrum in enumerate(self.spectra):
            if spectrum.correlation_root is not None and rows.size:
                own = rows[..., self.source == at]
                columns = apply(spectrum.correlation_root, own.reshape(-1, len(spectrum)).T)
                rows[..., self.source == at] = columns.T.reshape(own.shape)
        return rows

    def whiten(self, rows: FloatArray, *, transposed: bool = False) -> FloatArray:
        """Map `[..., bins]` so that the errors become independent with unit variance, or by the transpose."""

        def solve(root: FloatArray, columns: FloatArray) -> FloatArray:
            from scipy.linalg import solve_triangular

            return solve_triangular(
                root, columns, trans="T" if transposed else "N", lower=True, check_finite=False
            )

        if transposed:
            return self._through_roots(rows.copy(), solve) / self.sigma
        return self._through_roots(rows / self.sigma, solve)

    def chi2(self, residuals: FloatArray) -> FloatArray:
        """Of `[..., bins]`, with the errors as given."""
        return np.asarray(np.sum(self.whiten(residuals) ** 2, axis=-1))

    def colour(self, rows: FloatArray, *, transposed: bool = False) -> FloatArray:
        """The inverse of `whiten`."""
        if transposed:
            return self._through_roots(rows * self.sigma, lambda root, columns: root.T @ columns)
        return self._through_roots(rows.copy(), np.matmul) * self.sigma

    @property
    def log_determinant(self) -> float:
        """Of the errors' covariance."""
        roots = [spectrum.correlation_root for spectrum in self.spectra]
        of_roots = sum(np.log(np.diag(root)).sum() for root in roots if root is not None)
        return 2 * float(np.log(self.sigma).sum() + of_roots)

    @cached_property
    def precision_diagonal(self) -> FloatArray:
        """The diagonal of the inverse of the errors' covariance."""
        diagonal = self.sigma**-2
        for at, spectrum in enumerate(self.spectra):
            if spectrum.correlation_root is not None:
                from scipy.linalg.lapack import dtrtri

                inverse, _ = dtrtri(spectrum.correlation_root, lower=True)
                diagonal[self.source == at] *= np.einsum("ij,ij->j", inverse, inverse)
        return diagonal
