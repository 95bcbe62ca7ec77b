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


def distinct_names(names: Sequence[str]) -> list[str]:
    return [name if names.count(name) == 1 else f"{name} {at + 1}" for at, name in enumerate(names)]


class Data:
    """A segment is one data set's detector or order. It has its own offset and error inflation."""

    def __init__(self, spectra: Spectrum | Sequence[Spectrum]) -> None:
        self.spectra: list[Spectrum] = list(spectra) if isinstance(spectra, Sequence) else [spectra]
        if not self.spectra or not all(isinstance(spectrum, Spectrum) for spectrum in self.spectra):
            raise InputError(
                "spectrum must be a tierra.Spectrum, as read_spectrum returns, or a list of them"
            )
        if len({(item.lower.tobytes(), item.depth.tobytes()) for item in self.spectra}) < len(self.spectra):
            raise InputError("the same spectrum is given twice, which would count its data twice")
        self.names = distinct_names([spectrum.name for spectrum in self.spectra])
        self.lower, self.upper, self.wavelength, self.depth, self.sigma = (
            np.concatenate([getattr(spectrum, key) for spectrum in self.spectra])
            for key in ("lower", "upper", "wavelength", "depth", "sigma")
        )
        self.source: IndexArray = np.repeat(
            np.arange(len(self.spectra)), [len(spectrum) for spectrum in self.spectra]
        )
        labels = [
            f"{name if len(self.spectra) > 1 or not mark else ''} {mark}".strip()
            for name, spectrum in zip(self.names, self.spectra, strict=True)
            for mark in spectrum.segment.tolist()
        ]
        self.segments = list(dict.fromkeys(labels))
        if len(labels) > MAX_BINS or len(self.segments) > MAX_SEGMENTS:
            raise InputError(
                f"a fit takes at most {MAX_BINS:,} bins in {MAX_SEGMENTS} segments, "
                f"not {len(labels):,} in {len(self.segments)}; bin the data more coarsely"
            )
        if len(labels) < len(self.segments) + 2:
            raise InputError(
                f"{len(labels)} bins are too few to fit beside {len(self.segments)} free offsets"
            )
        self.segment: IndexArray = np.array([self.segments.index(label) for label in labels])
        self.members: FloatArray = (self.segment == np.arange(len(self.segments))[:, None]).astype(np.float64)
        weights = self.members / self.sigma**2
        self._mean_weights = weights / weights.sum(axis=1, keepdims=True)

    def __len__(self) -> int:
        return len(self.sigma)

    def levels(self, depths: FloatArray) -> FloatArray:
        """Return each segment's inverse-variance mean, for `[..., bins]`."""
        return np.asarray(np.einsum("...b,sb->...s", depths, self._mean_weights))

    def centred(self, depths: FloatArray) -> FloatArray:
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
        return np.asarray(
            rows / self.sigma if self.decorrelation is None else (rows / self.sigma) @ self.decorrelation.T
        )

    def colour(self, rows: FloatArray) -> FloatArray:
        """The inverse of `whiten`."""
        return np.asarray(
            (rows if self._correlation_root is None else rows @ self._correlation_root.T) * self.sigma
        )
