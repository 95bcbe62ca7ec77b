"""The bins and errors of one or more spectra, joined end to end."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from tierra.arrays import FloatArray, IndexArray
from tierra.errors import InputError
from tierra.grid import Bins
from tierra.spectrum import Spectrum

MAX_BINS = 20_000
MAX_SEGMENTS = 24

Spectra = Spectrum | Sequence[Spectrum]


def distinct_names(names: Sequence[str]) -> list[str]:
    """Number the names that repeat, by their place in the list."""
    return [name if names.count(name) == 1 else f"{name} {at + 1}" for at, name in enumerate(names)]


def _checked_spectra(given: Spectra) -> list[Spectrum]:
    spectra = list(given) if isinstance(given, Sequence) else [given]
    if not spectra or not all(isinstance(spectrum, Spectrum) for spectrum in spectra):
        raise InputError("spectrum must be a tierra.Spectrum, as read_spectrum returns, or a list of them")
    contents = {(spectrum.lower.tobytes(), spectrum.depth.tobytes()) for spectrum in spectra}
    if len(contents) < len(spectra):
        raise InputError("the same spectrum is given twice, which would count its data twice")
    return spectra


def _segment_labels(spectra: list[Spectrum], names: list[str]) -> list[str]:
    """Label each bin by its data set and its mark. A lone data set's name is left out beside a mark."""
    labels = []
    for name, spectrum in zip(names, spectra, strict=True):
        for mark in spectrum.segment.tolist():
            prefix = "" if mark and len(spectra) == 1 else name
            labels.append(f"{prefix} {mark}".strip())
    return labels


class Data:
    """A segment is one data set's detector or order. It has its own offset and error inflation."""

    def __init__(self, spectra: Spectra) -> None:
        self.spectra = _checked_spectra(spectra)
        self.names = distinct_names([spectrum.name for spectrum in self.spectra])
        self.lower = self._joined("lower")
        self.upper = self._joined("upper")
        self.wavelength = self._joined("wavelength")
        self.depth = self._joined("depth")
        self.sigma = self._joined("sigma")
        sizes = [len(spectrum) for spectrum in self.spectra]
        self.source: IndexArray = np.repeat(np.arange(len(sizes)), sizes)
        labels = _segment_labels(self.spectra, self.names)
        self.segments = list(dict.fromkeys(labels))
        self._check_size()
        self.segment: IndexArray = np.array([self.segments.index(label) for label in labels])
        self.members: FloatArray = (self.segment == np.arange(len(self.segments))[:, None]).astype(np.float64)
        weights = self.members / self.sigma**2
        self._mean_weights = weights / weights.sum(axis=1, keepdims=True)

    def _joined(self, column: str) -> FloatArray:
        return np.concatenate([getattr(spectrum, column) for spectrum in self.spectra])

    def _check_size(self) -> None:
        segments = len(self.segments)
        if len(self) > MAX_BINS or segments > MAX_SEGMENTS:
            raise InputError(
                f"a fit takes at most {MAX_BINS:,} bins in {MAX_SEGMENTS} segments, "
                f"not {len(self):,} in {segments}; bin the data more coarsely"
            )
        if len(self) < segments + 2:
            raise InputError(f"{len(self)} bins are too few to fit beside {segments} free offsets")

    def __len__(self) -> int:
        return len(self.sigma)

    def without(self, dropped: int) -> "Data | None":
        """Return the other data sets, or None if they are too few to fit."""
        rest = [spectrum.replace(name=name) for name, spectrum in zip(self.names, self.spectra, strict=True)]
        del rest[dropped]
        segments = self.segment[self.source != dropped]
        return Data(rest) if segments.size >= np.unique(segments).size + 2 else None

    def levels(self, depths: FloatArray) -> FloatArray:
        """Return each segment's inverse-variance mean, for `[..., bins]`."""
        return np.asarray(np.einsum("...b,sb->...s", depths, self._mean_weights))

    def centred(self, depths: FloatArray) -> FloatArray:
        """Return `[..., bins]` less each segment's level."""
        return depths - self.levels(depths)[..., self.segment]

    def bins(self, shifts: FloatArray) -> list[Bins]:
        return [Bins(s.lower, s.upper, shifts, s.resolving_power, s.throughput) for s in self.spectra]

    @cached_property
    def _correlation_root(self) -> FloatArray | None:
        if all(spectrum.covariance is None for spectrum in self.spectra):
            return None
        matrix = np.eye(len(self))
        for at, spectrum in enumerate(self.spectra):
            if spectrum.covariance is not None:
                correlation = spectrum.covariance / np.outer(spectrum.sigma, spectrum.sigma)
                matrix[np.ix_(self.source == at, self.source == at)] = np.linalg.cholesky(correlation)
        return matrix

    @cached_property
    def decorrelation(self) -> FloatArray | None:
        """The inverse Cholesky factor of the error correlations, or None if there are none."""
        root = self._correlation_root
        return None if root is None else np.asarray(np.linalg.inv(root), np.float64)

    def whiten(self, rows: FloatArray) -> FloatArray:
        """Map `[..., bins]` so that the errors become independent with unit variance."""
        scaled = rows / self.sigma
        return scaled if self.decorrelation is None else scaled @ self.decorrelation.T

    def colour(self, rows: FloatArray) -> FloatArray:
        """The inverse of `whiten`."""
        correlated = rows if self._correlation_root is None else rows @ self._correlation_root.T
        return correlated * self.sigma
