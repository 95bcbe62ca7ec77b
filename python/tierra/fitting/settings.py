"""What a fit can be told."""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Annotated, Any, TypedDict, Unpack, cast, get_args

import numpy as np

from tierra.arrays import as_integer, as_number, as_switch
from tierra.errors import InputError
from tierra.fitting.inputs.priors import Prior, checked_prior
from tierra.fitting.terms import TERMS, TermOptions
from tierra.fitting.terms.base import Term
from tierra.fitting.terms.discrepancy import DEFAULT_LENGTH
from tierra.star import Star


class _OtherSwitches(TypedDict, total=False):
    """Those that are no term, each with what switching it off does."""

    shift: Annotated[bool, "no wavelength shift"]
    interpolation_error: Annotated[bool, "take the interpolated grid as exact"]
    gap_offsets: Annotated[bool, "one offset across a gap between detectors"]
    prebinned: Annotated[bool, "bin the models even if they have one point at the centre of each bin"]
    log_axes: Annotated[bool, "keep axes that span decades linear"]
    outlier_removal: Annotated[bool, "keep models that are far from what their neighbours predict"]


SWITCHES = {term.name: term.help for term in TERMS if term.name != "star"} | {
    name: get_args(hint)[1] for name, hint in _OtherSwitches.__annotations__.items()
}
"""Everything in the model that is on by default."""


class FitOptions(TermOptions, _OtherSwitches, total=False):
    """The keyword options of `fit` and `fit_many`, which `Settings` describes."""

    target: str
    level: float
    seed: int
    priors: Mapping[str, Prior]
    model_error: float | None
    discrepancy_length: float
    split: Sequence[float]
    tie: Sequence[Sequence[str | int]]
    tie_spots: bool | Sequence[Sequence[str | int]]
    self_test: bool
    maximum_width: float | None
    effective_samples: int


def _refuse_unknown(options: FitOptions) -> None:
    known = list(FitOptions.__annotations__)
    for name in options:
        if name in known:
            continue
        switch = name.removeprefix("no_")
        advice = f"set {switch} to false" if switch in known else f"it takes {known}"
        raise InputError(f"{name!r} is not an option of the fit; {advice}")


def _as_list(given: Any) -> list[Any]:
    return list(given) if np.iterable(given) and not isinstance(given, str) else [given]


def _ties(given: Any) -> list[list[str]]:
    """One set may stand without the list around it."""
    ties = [_as_list(tie) for tie in _as_list(given)]
    if ties and all(len(tie) == 1 for tie in ties):
        ties = [[segment for [segment] in ties]]
    if any(len(tie) < 2 for tie in ties):
        raise InputError(f"each tie needs two or more segments, not {given!r:.60}")
    return [[str(segment) for segment in tie] for tie in ties]


def _model_error(given: Any) -> float | None:
    """True and false mean what they do for a term."""
    if given is None or given is True:
        return None
    return 0.0 if given is False else as_number("model_error", given, 0)


class Settings(SimpleNamespace):
    """The options of a fit, checked and with their defaults. Each is an attribute.

    Args:
        target: The axis, nuisance or derived quantity to estimate; by default `log_metallicity`.
        level: The interval's probability; by default 0.9.
        seed: Selects the random numbers; by default 0.
        priors: For any axis or nuisance, by name: a fixed value, a `(low, high)` range or a `Normal`.
            `offset[SEGMENT]` is that segment's offset from the first, in ppm.
        model_error: What differs between codes and mimics the target, as a standard deviation in its unit.
            By default it is calibrated for the composition; 0 leaves it out.
        discrepancy_length: Over what range of ln(wavelength) the discrepancy is correlated; by default 0.045.
        split: Wavelengths in microns, at each of which a new segment with its own offset begins.
        tie: Sets of segments that share an offset, by name or by number from 1.
        tie_spots: True if all data sets share the star's spots, or the sets that do. By default each is a
            visit with its own.
        self_test: Whether to check the interval on models held out of the grid; by default true.
        maximum_width: The widest 90% interval to accept, in the target's unit; by default any.
        effective_samples: The fewest effective samples of any parameter; by default 2000.
        star: A `Star`, which adds unocculted spots and faculae.
        **options: Each other term of the model is on unless its name is false, as in `cloud=False`.

    Raises:
        InputError: If an option is unknown, of the wrong type or out of range.
    """

    shift: bool
    discrepancy: bool
    interpolation_error: bool
    gap_offsets: bool
    prebinned: bool
    log_axes: bool
    outlier_removal: bool

    def __init__(self, /, **options: Unpack[FitOptions]) -> None:
        _refuse_unknown(options)
        self.target = options.get("target", "log_metallicity")
        if not isinstance(self.target, str):
            raise InputError(f"target must be the name of an axis, not {self.target!r:.60}")
        self.level = as_number("level", options.get("level", 0.9), 0.01, 0.999)
        self.seed = as_integer("seed", options.get("seed", 0), high=2**63 - 1)
        for name in SWITCHES:
            setattr(self, name, as_switch(name, options.get(name, True)))
        self.star = options.get("star")
        if not isinstance(self.star, Star | None):
            raise InputError(f"star must be a tierra.Star, as read_star returns, not {self.star!r:.60}")
        self.model_error = _model_error(options.get("model_error"))
        self.discrepancy_length = as_number(
            "discrepancy_length", options.get("discrepancy_length", DEFAULT_LENGTH), 0.02, 1
        )
        self.split = [as_number("split", microns, 0) for microns in _as_list(options.get("split", []))]
        self.tie = _ties(options.get("tie", []))
        spots = options.get("tie_spots", False)
        self.tie_spots = bool(spots) if isinstance(spots, bool | np.bool_) else _ties(spots)
        self.self_test = as_switch("self_test", options.get("self_test", True))
        width = options.get("maximum_width")
        self.maximum_width = None if width is None else as_number("maximum_width", width, 0)
        samples = options.get("effective_samples", 2000)
        self.effective_samples = as_integer("effective_samples", samples, 100, 100_000)
        priors = options.get("priors", {})
        if not isinstance(priors, Mapping):
            raise InputError(f"priors must be a table of names and priors, not {priors!r:.60}")
        self.priors = {str(name): checked_prior(name, prior) for name, prior in priors.items()}

    @property
    def options(self) -> FitOptions:
        """Every option, as keywords that give these settings again."""
        return cast(FitOptions, dict(vars(self)))

    def replace(self, **changes: Unpack[FitOptions]) -> Settings:
        """Return a copy with some options changed."""
        return Settings(**(self.options | changes))

    @property
    def terms(self) -> list[type[Term]]:
        """The terms that are switched on. The band is a part of the discrepancy."""
        wanted = [term for term in TERMS if getattr(self, term.name)]
        return [term for term in wanted if self.discrepancy or term.name != "band"]
