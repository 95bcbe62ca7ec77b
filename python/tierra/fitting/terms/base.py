"""What a term of the model declares."""

from dataclasses import dataclass, field

import numpy as np

from tierra.arrays import FloatArray
from tierra.fitting.inputs.data import Data
from tierra.fitting.inputs.priors import Parameter
from tierra.fitting.steps import Step
from tierra.kernel_tables import Tables
from tierra.planet import Planet
from tierra.star import Star


@dataclass(frozen=True)
class Context:
    """What a term may know. It must not use the observed depths."""

    data: Data
    examples: list[FloatArray]
    """Some `[spectra, bins]` of each source, each spectrum about its own mean."""
    feature_size: float
    """Their typical standard deviation over the bins."""
    star: Star | None
    planet: Planet | None
    discrepancy_length: float
    tie_spots: bool | list[list[str]]


@dataclass
class Noise:
    """What the terms add to the data's errors. Shapes are `[shapes, bins]`, with standard normal heights."""

    correlated: FloatArray
    bands: FloatArray
    """At most one of these is present."""
    amplitude: str | None = None
    """The parameter that multiplies the correlated shapes."""
    band_centres: FloatArray = field(default_factory=lambda: np.empty(0))
    band_probability: float = 0.0
    inflations: list[str] = field(default_factory=list)
    """The parameter that multiplies each segment's errors, or none at all."""


class Term:
    """One part of the model, as it is for these bins. A subclass's constructor takes a `Context`."""

    name: str
    """The keyword of `fit` and the TOML key; the command line has `--no-NAME`."""
    help: str
    """What switching it off does."""
    words: str
    """LaTeX that completes "The model allowed for ...". The paragraph adds the priors."""
    parameters: list[Parameter]
    step: Step | None = None
    """If it changes the spectrum."""
    suits_every_source = False
    """If not, a source lists it in its `optional_terms`."""
    is_missing_physics = False
    """If so, the flat line does not get it: with it, a flat line could imitate almost any feature."""
    in_self_test = False
    """The test's truths have no nuisance, so leaving one out only makes it harder."""

    def __init__(self, context: Context) -> None:
        self.parameters = []

    def add_noise(self, noise: Noise) -> None:
        """Enter its part, if it is one of the noise."""

    def own_step(self, tables: Tables | None = None, **by_bin: FloatArray) -> Step:
        """Return the call of the function of its name, in `rust/core/src/model/terms.rs`."""
        names = [parameter.name for parameter in self.parameters]
        return Step(self.name, names, by_bin, tables or Tables())


def even_points(positions: FloatArray, step: float) -> FloatArray:
    """Return evenly spaced points that span `positions`, at most `step` apart."""
    return np.linspace(positions.min(), positions.max() + 1e-6, int(np.ptp(positions) / step) + 2)
