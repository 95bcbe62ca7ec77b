"""Which bins share an offset: the files' detectors and orders, gaps, and the user's splits and ties."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from tierra.arrays import AnyArray, BoolArray, FloatArray
from tierra.errors import InputError
from tierra.spectrum import Spectrum

# Fewer bins than this beside a gap are stray points, which an offset of their own would make useless.
_FEWEST_BESIDE_GAP = 4


@dataclass(frozen=True)
class Segmentation:
    labels: AnyArray
    """Each bin's segment."""
    ties: list[list[str]] = field(default_factory=list)
    """Sets of segments that have one offset."""
    with_priors: list[str] = field(default_factory=list)
    """The segments whose offset from the first has a prior."""

    @property
    def segments(self) -> list[str]:
        return list(dict.fromkeys(self.labels.tolist()))

    def _joined(self, sets: Iterable[Sequence[str]]) -> list[list[str]]:
        """Return the segments in groups, so that each set lies within one."""
        group_of = {segment: at for at, segment in enumerate(self.segments)}
        for members in sets:
            merged = {group_of[segment] for segment in members if segment in group_of}
            group_of |= {segment: min(merged) for segment, group in group_of.items() if group in merged}
        groups = sorted(set(group_of.values()))
        return [[segment for segment in group_of if group_of[segment] == group] for group in groups]

    @property
    def linked(self) -> dict[str, list[str]]:
        """Each segment with a prior, and the segments that move with it."""
        tied = self._joined(self.ties)
        return {segment: next(group for group in tied if segment in group) for segment in self.with_priors}

    @property
    def groups(self) -> list[list[str]]:
        """The segments that share one free offset."""
        return self._joined([*self.ties, [self.segments[0], *self.with_priors]])

    def on_bins(self, kept: BoolArray) -> Segmentation:
        """Segments that shared an offset with the first still share one without it."""
        return Segmentation(self.labels[kept], self.groups)


def distinct_names(names: Sequence[str]) -> list[str]:
    """Number the names that repeat, by their place in the list."""
    taken = set(names)
    distinct = []
    for at, name in enumerate(names):
        numbered = name
        if names.count(name) > 1:
            numbered = f"{name} {at + 1}"
            while numbered in taken:
                numbered += "'"
            taken.add(numbered)
        distinct.append(numbered)
    return distinct


def _cuts(wavelength: FloatArray, gaps: FloatArray, splits: Sequence[float]) -> list[float]:
    """Return where one segment, with these ascending bin centres, is to be cut."""
    cuts = [split for split in splits if wavelength[0] < split <= wavelength[-1]]
    for gap in gaps.tolist():
        bounds = np.searchsorted(wavelength, [0, *sorted(cuts), np.inf])
        if np.abs(bounds - np.searchsorted(wavelength, gap)).min() >= _FEWEST_BESIDE_GAP:
            cuts.append(gap)
    return sorted(cuts)


def _segments_of(
    spectrum: Spectrum, name: str, *, alone: bool, gaps: bool, splits: Sequence[float]
) -> list[tuple[str, BoolArray]]:
    """A lone data set's name is left out beside a mark."""
    segments = []
    for mark in dict.fromkeys(spectrum.segment.tolist()):
        label = mark if mark and alone else f"{name} {mark}".strip()
        marked = spectrum.segment == mark
        cuts = _cuts(spectrum.wavelength[marked], spectrum.gaps if gaps else np.empty(0), splits)
        part = np.searchsorted(cuts, spectrum.wavelength, side="right")
        parts = np.unique(part[marked])
        for number, own in enumerate(parts, start=1):
            segments.append((f"{label} part {number}" if parts.size > 1 else label, marked & (part == own)))
    return segments


def segment_labels(spectra: Sequence[Spectrum], *, gaps: bool, splits: Sequence[float]) -> AnyArray:
    """Return each bin's segment, with the spectra joined end to end."""
    for split in splits:
        if not any(spectrum.wavelength[0] < split <= spectrum.wavelength[-1] for spectrum in spectra):
            raise InputError(f"the split at {split:g} lies outside the data; splits are in microns")
    names = distinct_names([spectrum.name for spectrum in spectra])
    labels: list[str] = []
    places = []
    for spectrum, name in zip(spectra, names, strict=True):
        place = np.empty(len(spectrum), np.intp)
        for label, bins in _segments_of(spectrum, name, alone=len(spectra) == 1, gaps=gaps, splits=splits):
            place[bins] = len(labels)
            labels.append(label)
        places.append(place)
    return np.array(distinct_names(labels))[np.concatenate(places)]


def find_segment(wanted: str, segments: list[str]) -> str:
    """Return the segment that a user means: by its name, its number from 1, or a part of its name."""
    numbered = {str(number): segment for number, segment in enumerate(segments, start=1)}
    if wanted in segments:
        return wanted
    if wanted in numbered:
        return numbered[wanted]
    matches = [segment for segment in segments if wanted.lower() in segment.lower()]
    if len(matches) != 1 or wanted.isdecimal():
        listing = "; ".join(f"{number}: {segment}" for number, segment in numbered.items())
        raise InputError(f"{wanted!r} does not single out a segment; they are {listing}")
    return matches[0]


def segmentation_of(
    labels: AnyArray, ties: Sequence[Sequence[str]], with_priors: Sequence[str]
) -> Segmentation:
    """Check the user's ties, and the segments whose offsets were given priors."""
    segments = list(dict.fromkeys(labels.tolist()))
    layout = Segmentation(
        labels, [[find_segment(name, segments) for name in tie] for tie in ties], list(with_priors)
    )
    measured: set[str] = set()
    for segment, moving in layout.linked.items():
        if segments[0] in moving:
            raise InputError(
                f"offsets are measured from the first segment, {segments[0]!r}, so {segment!r} can have no "
                "prior"
            )
        if measured & set(moving):
            raise InputError(f"{segment!r} is tied to a segment whose offset already has a prior")
        measured.update(moving)
    return layout
