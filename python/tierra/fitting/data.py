"""The bins and errors of one or more spectra, joined end to end."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from tierra.arrays import BoolArray, FloatArray, IndexArray
from tierra.errors import InputError
from tierra.fitting.segments import Layout, distinct_names
from tierra.grid import Bins
from tierra.spectrum import Spectrum

MAX_BINS = 20_000
MAX_SEGMENTS = 24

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


def _check_size(bins: int, segments: int) -> None:
    if bins > MAX_BINS or segments > MAX_SEGMENTS:
        raise InputError(
            f"a fit takes at most {MAX_BINS:,} bins in {MAX_SEGMENTS} segments, "
            f"not {bins:,} in {segments}; bin the data more coarsely"
        )


class Data:
    """A *segment* is one data set's detector or order. A *group* has one free offset and one inflation.

    Each segment is its own group, unless the user ties some together.
    """

    def __init__(self, spectra: list[Spectrum], layout: Layout) -> None:
        self.spectra = spectra
        self.layout = layout
        self.lower = self._joined("lower")
        self.upper = self._joined("upper")
        self.wavelength = self._joined("wavelength")
        self.depth = self._joined("depth")
        self.sigma = self._joined("sigma")
        self.source: IndexArray = np.repeat(np.arange(len(spectra)), [len(spectrum) for spectrum in spectra])
        self.segments = layout.segments
        _check_size(len(self), len(self.segments))
        self.segment: IndexArray = np.argmax(layout.labels[:, None] == np.array(self.segments), axis=1)
        groups = layout.groups
        if len(self) < len(groups) + 2:
            raise InputError(f"{len(self)} bins are too few to fit beside {len(groups)} free offsets")
        self.groups = [" + ".join(group) for group in groups]
        self.members: FloatArray = np.array([np.isin(layout.labels, group) for group in groups], np.float64)
        self.group: IndexArray = np.argmax(self.members, axis=0)
        weights = self.members / self.sigma**2
        self._mean_weights = weights / weights.sum(axis=1, keepdims=True)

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

    def on_bins(self, kept: BoolArray) -> "Data | None":
        """Return some of the bins, or None if they are too few to fit."""
        if kept.sum() < np.unique(self.segment[kept]).size + 2:
            return None
        by_source = [kept[self.source == at] for at in range(len(self.spectra))]
        spectra = [item.select(own) for item, own in zip(self.spectra, by_source, strict=True) if own.any()]
        return Data(spectra, self.layout.on_bins(kept))

    def levels(self, depths: FloatArray) -> FloatArray:
        """Return each group's inverse-variance mean, for `[..., bins]`."""
        return np.asarray(np.einsum("...b,sb->...s", depths, self._mean_weights))

    def centred(self, depths: FloatArray) -> FloatArray:
        """Return `[..., bins]` less each group's level."""
        return depths - self.levels(depths)[..., self.group]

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
