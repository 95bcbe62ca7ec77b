"""A source, the data's bins and the settings, with the terms that follow. No observed depth enters here."""

import math
import re
import warnings
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tierra.arrays import FloatArray
from tierra.axis_names import METALLICITY, alias_of
from tierra.errors import InputError, Notice
from tierra.fitting.inputs.data import Data, Spectra, checked_spectra
from tierra.fitting.inputs.priors import Parameter, prior_draws, with_priors
from tierra.fitting.inputs.segments import find_segment, segment_labels, segmentation_of
from tierra.fitting.settings import Settings
from tierra.fitting.sources.base import FlatLine, Source
from tierra.fitting.sources.making import Models, sources_of
from tierra.fitting.steps import Predictor
from tierra.fitting.terms.base import Context, Noise, Term
from tierra.fitting.terms.offsets import Offsets

# Keeps the priors of a featureless source from having no width.
_SMALLEST_FEATURE_IN_ERRORS = 1e-3
_DRAWS = 2048
_LEAST_POSSIBLE = 0.05
_STREAM = 1 << 56


@dataclass(frozen=True)
class Problem:
    """What all fits of one source on one set of bins and errors share."""

    source: Source
    settings: Settings
    terms: list[Term]
    feature_size: float
    error_weight: float = 1.0
    """The self-test's factor on the variance of the source's own error."""
    target_error: float = 0.0
    """What the self-test adds to the target's model error, in its unit."""

    @property
    def data(self) -> Data:
        return self.source.data

    @cached_property
    def defaults(self) -> list[Parameter]:
        """The source's parameters and then the terms', with their default priors."""
        return self.source.parameters + [parameter for term in self.terms for parameter in term.parameters]

    @cached_property
    def parameters(self) -> list[Parameter]:
        """The same with the user's priors."""
        return with_priors(self.defaults, self.settings.priors)

    @cached_property
    def named(self) -> dict[str, Parameter]:
        """The parameters and the derived quantities."""
        return {quantity.name: quantity for quantity in [*self.source.derived, *self.parameters]}

    @property
    def users_priors(self) -> list[Parameter]:
        given = self.settings.priors
        return [
            parameter for parameter in self.parameters if parameter.name in given or parameter.family in given
        ]

    def _is_target(self, quantity: Parameter) -> bool:
        return self.settings.target in (quantity.name, quantity.meaning)

    def error_kind(self, quantity: Parameter) -> str | None:
        """Of its calibrated model error. A number from the user replaces the target's, and 0 everyone's."""
        given = self.settings.model_error
        is_replaced = given == 0 or (given is not None and self._is_target(quantity))
        return None if is_replaced or quantity.categories else self.source.error_kind(quantity)

    def stated_errors(self, quantity: Parameter) -> dict[str, float]:
        """Return the parts of its model error that the user and the self-test set."""
        parts = {"given": self.settings.model_error, "interpolation": self.target_error}
        return {part: size for part, size in parts.items() if size and self._is_target(quantity)}

    def has_model_error(self, quantity: Parameter) -> bool:
        return bool(self.error_kind(quantity) or self.stated_errors(quantity))

    @cached_property
    def linked(self) -> list[Parameter]:
        """Those with a model error and a user's prior, which is about the true value and not the apparent."""
        return [given for given in self.users_priors if given.is_free and self.has_model_error(given)]

    @cached_property
    def apparent(self) -> list[Parameter]:
        """The parameters with the priors of their apparent values."""
        pairs = zip(self.parameters, self.defaults, strict=True)
        return [default.with_prior(default.limits) if own in self.linked else own for own, default in pairs]

    @cached_property
    def predictor(self) -> Predictor:
        steps = [self.source.step, *(term.step for term in self.terms if term.step)]
        return Predictor(self.parameters, steps, len(self.data), self.source.baseline)

    @cached_property
    def noise(self) -> Noise:
        nothing = np.empty((0, len(self.data)))
        noise = Noise(nothing, nothing)
        for term in self.terms:
            term.add_noise(noise)
        return noise

    @cached_property
    def starts(self) -> FloatArray:
        """Points at the source's starts, with each other parameter at an ordinary value."""
        own = self.source.starts
        starts = np.tile([parameter.internal_start for parameter in self.parameters], (len(own), 1))
        starts[:, : own.shape[1]] = own
        low, high = np.reshape([parameter.bounds for parameter in self.parameters], (-1, 2)).T
        is_free = np.array([parameter.is_free for parameter in self.parameters], dtype=bool)
        return np.ascontiguousarray(np.clip(starts, low, high)[:, is_free])

    def possible_draws(self, parameters: list[Parameter], count: int, seed: int, stream: int) -> FloatArray:
        """Return those of `count` draws from these priors that the source allows."""
        points = prior_draws(parameters, count, seed, stream)
        values = {item.name: item.natural(column) for item, column in zip(parameters, points.T, strict=True)}
        possible = points[np.broadcast_to(self.source.allows(values), count)]
        if len(possible) < _LEAST_POSSIBLE * count:
            raise InputError("the priors leave the mixing ratios almost no way to sum to one or less")
        return np.asarray(possible)

    @cached_property
    def log_possible_share(self) -> float:
        """Of the prior. The evidence is that of the prior without the rest."""
        return math.log(len(self.possible_draws(self.parameters, _DRAWS, 0, _STREAM)) / _DRAWS)

    @cached_property
    def mean_spectrum(self) -> FloatArray:
        return np.asarray(self.source.examples.mean(axis=0))

    @property
    def target(self) -> Parameter:
        """`log_metallicity` also finds an axis that has that meaning under another name."""
        numeric = [quantity for quantity in self.named.values() if not quantity.categories]
        known = {quantity.meaning: quantity for quantity in numeric}
        known |= {quantity.name: quantity for quantity in numeric}
        if self.settings.target not in known:
            raise InputError(
                f"{self.source.name}: the target {self.settings.target!r} is not a numeric axis, nuisance or "
                f"derived quantity; choose one of {', '.join(item.name for item in numeric)} with `target=`"
            )
        target = known[self.settings.target]
        if not target.is_free and target in self.parameters:
            raise InputError(f"the target {target.name} cannot be fixed")
        return target

    @property
    def principal(self) -> list[Parameter]:
        """The source's numeric parameters, the metallicity first: what to check whatever the target."""
        numeric = [axis for axis in self.source.parameters if axis.is_main and not axis.categories]
        return sorted(numeric, key=lambda axis: axis.meaning != METALLICITY)

    def with_source(self, source: Source) -> Problem:
        suited = [
            term for term in self.terms if term.suits_every_source or term.name in source.optional_terms
        ]
        return replace(self, source=source, terms=suited)

    @property
    def flat(self) -> Problem:
        """The same for a planet without features."""
        terms = [term for term in self.terms if not term.is_missing_physics]
        return replace(self, terms=terms).with_source(FlatLine(self.data, self.source.baseline))


def segmented(spectrum: Spectra, settings: Settings) -> tuple[Data, Settings]:
    """Join the spectra and find their segments. In the settings, priors then name segments in full."""
    spectra = checked_spectra(spectrum)
    labels = segment_labels(spectra, gaps=settings.gap_offsets, splits=settings.split)
    priors = {}
    with_offset_priors = []
    for name, prior in settings.priors.items():
        if match := re.fullmatch(r"offset\[(.+)\]", name):
            with_offset_priors.append(find_segment(match[1], list(dict.fromkeys(labels.tolist()))))
            name = f"offset[{with_offset_priors[-1]}]"
        priors[name] = prior
    segmentation = segmentation_of(labels, settings.tie, with_offset_priors)
    return Data(spectra, segmentation), settings.replace(priors=priors)


def problems_of(sources: list[Source], settings: Settings) -> list[Problem]:
    """Return each source's problem. These sources share their terms, and so their nuisances' priors."""
    data = sources[0].data
    centred = [source.examples - source.examples.mean(axis=1, keepdims=True) for source in sources]
    size = float(np.mean([np.median(rows.std(axis=1)) for rows in centred]))
    size = max(size, _SMALLEST_FEATURE_IN_ERRORS * float(np.median(data.sigma)))
    # Of two descriptions of one planet, the one that knows the mass's error is the better.
    planets = [source.planet for source in sources if source.planet]
    planet = max(planets, key=lambda planet: planet.mass_error or 0, default=None)
    context = Context(
        data, centred, size, settings.star, planet, settings.discrepancy_length, settings.tie_spots
    )
    kinds = [*settings.terms, Offsets] if data.segmentation.with_priors else settings.terms
    terms = [kind(context) for kind in kinds]
    return [Problem(source, settings, terms, size).with_source(source) for source in sources]


def check_names(problems: list[Problem]) -> None:
    """Refuse an axis with a nuisance's name, and a prior for a parameter that no source's model has."""
    for problem in problems:
        own = [parameter.name for parameter in problem.source.parameters]
        families = [parameter.family for parameter in problem.defaults]
        if taken := [name for name in own if families.count(name) > 1]:
            raise InputError(
                f"{problem.source.name}: the axis {taken[0]!r} has the name of a nuisance; rename it"
            )
    parameters = [parameter for problem in problems for parameter in problem.defaults]
    names = list(dict.fromkeys(parameter.name for parameter in parameters))
    if unknown := problems[0].settings.priors.keys() - {*names, *(item.family for item in parameters)}:
        raise InputError(
            f"there is a prior for {min(unknown)!r}, but the parameters that are switched on are {names}"
            + (
                "; a prior for an offset must name its segment, as in offset[2]"
                if "offset" in unknown
                else ""
            )
        )


def _notice_a_nameless_target(problem: Problem) -> None:
    target = problem.target
    is_unsure = alias_of(target.name) in ("metallicity", "co")
    if is_unsure and problem.settings.model_error is None and not problem.has_model_error(target):
        message = (
            f"the scale of {target.name} is not known, so it gets no model error. Name the axis "
            "log_metallicity (in dex) or carbon_to_oxygen (absolute), or give `model_error=`"
        )
        warnings.warn(message, Notice, stacklevel=4)


def set_up(
    models: Sequence[Models], spectrum: Spectra, settings: Settings, executor: Executor | None
) -> list[Problem]:
    """Return the problem of each, just as it would be alone."""
    data, settings = segmented(spectrum, settings)
    sources = sources_of(models, data, settings, executor)
    problems = [problem for source in sources for problem in problems_of([source], settings)]
    check_names(problems)
    for problem in problems:
        _notice_a_nameless_target(problem)
    return problems
