"""What a source declares. docs/architecture.md walks through adding one."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from tierra.arrays import BoolArray, FloatArray
from tierra.fitting.inputs.data import Data
from tierra.fitting.inputs.priors import Parameter, prior_draws
from tierra.fitting.model_error import MULTIPLES
from tierra.fitting.steps import Predictor, Step
from tierra.planet import Planet

EXAMPLES = 400


@dataclass(frozen=True)
class OwnError:
    """How far a source's spectra are from those that it stands for, as an interpolated grid's are."""

    shapes: FloatArray
    """`[shapes, bins]`, with standard normal heights."""
    mixtures: FloatArray
    """The first shapes enter only through `mixtures @ those`, an error of unit chi-square that is scaled."""
    chi2: FloatArray
    """The size of that error around each of the source's `starts`."""


@dataclass(frozen=True)
class Fold:
    """Spectra of known truth, and the same source as it would be without them."""

    source: Source
    spectra: FloatArray
    truths: FloatArray


@dataclass(frozen=True)
class Notes:
    """What the user should know of how their models were used. `Fit` describes each."""

    followers: list[str] = field(default_factory=list)
    outliers: list[str] = field(default_factory=list)
    holes: dict[str, str] = field(default_factory=dict)
    is_prebinned: bool = False


class Source:
    """Whatever turns parameters into a spectrum on the data's bins. It must not use the observed depths.

    A subclass sets the first five attributes. The rest have defaults that suit an exact formula.
    """

    name: str
    parameters: list[Parameter]
    """With their default priors."""
    step: Step
    baseline: float
    """A typical depth, from which the step measures."""
    words: str
    """LaTeX sentences for the methods paragraph, without the priors."""

    noun = "the model"
    """What sentences call it."""
    optional_terms: tuple[str, ...] = ("dilution",)
    """The terms that it takes, beside those that every source does."""
    derived: Sequence[Parameter] = ()
    """What `derive` gives, each with its range."""
    own_error: OwnError | None = None
    planet: Planet | None = None
    is_ours = False
    """Whether tierra's atmosphere made its spectra."""
    is_in_equilibrium = False
    has_free_chemistry = False
    notes = Notes()
    provenance: Mapping[str, Any] = {}
    """What the result should record of the files and the codes behind it."""
    stated: Mapping[str, Any] = {}
    """The parameters that it holds at one value, and what else sets it apart from others of its kind."""

    def __init__(self, data: Data) -> None:
        self.data = data

    @property
    def predictor(self) -> Predictor:
        """Of the source alone, under its default priors."""
        return Predictor(self.parameters, [self.step], len(self.data), self.baseline)

    @cached_property
    def examples(self) -> FloatArray:
        """Some `[spectra, bins]`, which set the scale of the nuisances."""
        return self.predictor.predict(prior_draws(self.predictor.free, EXAMPLES))

    def planet_kelvin(self, draws: Callable[[str], FloatArray]) -> float:
        """Return the equilibrium temperature, given each parameter's draws. An unknown one counts as hot."""
        return self.planet.temperature if self.planet else math.inf

    @property
    def starts(self) -> FloatArray:
        """`[points, its first parameters]`, in internal values, from which to look for the modes."""
        return np.empty((1, 0))

    def error_kind(self, quantity: Parameter) -> str | None:
        """Return the key in `model_error.MULTIPLES` of a quantity that has a calibrated model error."""
        return quantity.meaning if quantity.meaning in MULTIPLES else None

    def allows(self, values: Mapping[str, FloatArray]) -> BoolArray:
        """Return where its parameters' natural `[samples]` are possible together, as its step also says."""
        return np.array(True)

    def derive(self, name: str, values: Mapping[str, FloatArray]) -> FloatArray:
        """Return a derived quantity, from the natural `[samples]` of each of its parameters."""
        raise NotImplementedError(name)

    def folds(self, name: str, trials: int, stream: int) -> list[Fold] | None:
        """Return about `trials` truths that test its own error along a parameter, or None if it has none."""
        return None

    def is_too_coarse(self, parameters: list[Parameter]) -> bool:
        """Return whether these priors reach where its own error cannot be estimated."""
        return False

    def finely(self, predictor: Predictor, points: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return ascending wavelengths for a figure, and the spectra at `points` on them."""
        order = np.argsort(self.data.wavelength)
        return self.data.wavelength[order], predictor.predict(points)[:, order]


class FlatLine(Source):
    """A planet without features, against which every fit is weighed."""

    name = "flat line"
    words = "The planet's depth was the same at every wavelength."
    optional_terms = ()

    def __init__(self, data: Data, baseline: float = 0.0) -> None:
        super().__init__(data)
        self.parameters = []
        self.step = Step("flat_line", [])
        self.baseline = baseline
