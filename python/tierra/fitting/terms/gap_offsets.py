"""Detectors that a file does not mark: each side of a gap in the bins becomes a segment, in `segments.py`."""

from tierra.fitting.terms.base import Term


class GapOffsets(Term):
    name = "gap_offsets"
    help = "one offset across a gap between detectors"
