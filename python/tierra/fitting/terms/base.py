"""What a term of the model declares."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tierra.arrays import FloatArray, as_switch
from tierra.fitting.data import Data
from tierra.fitting.priors import Parameter
from tierra.planet import Planet
from tierra.star import Star

PPM = 1e-6


@dataclass(frozen=True)
class Context:
    """What a term may know. It must not use the observed depths."""

    data: Data
    samples: list[FloatArray]
    """Some `[models, bins]` of each grid, each model about its own mean."""
    feature_size: float
    """The typical model's standard deviation over the bins."""
    shift_reach: float
    """The largest shift, in microns, for which the models were binned."""
    star: Star | None
    planet: Planet | None
    discrepancy_length: float


class Term:
    """One part of the model that users can switch. Subclasses set the attributes that they need."""

    name: str
    """The keyword of `fit` and the TOML key; the command line has `--no-NAME`."""
    help: str
    """What switching it off does."""
    default: Any = True
    requires: str = ""
    """Another term, without which this one is off."""
    changes_spectrum: bool = False
    """Whether `rust/core/src/model/terms.rs` has a function of this name, which gets its arrays."""
    not_by_bin: tuple[str, ...] = ()
    """Those of its arrays whose last axis is not the bins."""
    applies_to_flat_line: bool = False
    in_self_test: bool = False
    """Whether the self-test fits it. Its truths have no nuisance, so leaving one out only makes it harder."""

    def checked(self, option: Any) -> Any:
        """Return the user's option for this term; a false one switches it off."""
        return as_switch(self.name, option)

    def parameters(self, context: Context) -> list[Parameter]:
        return []

    def arrays(self, context: Context) -> dict[str, FloatArray]:
        return {}


@dataclass(frozen=True)
class ActiveTerm:
    """A term that is switched on, with what it declared for these bins."""

    term: Term
    parameters: list[Parameter]
    arrays: dict[str, FloatArray]


def even_points(positions: FloatArray, step: float) -> FloatArray:
    """Return evenly spaced points that span `positions`, at most `step` apart."""
    return np.linspace(positions.min(), positions.max() + 1e-6, int(np.ptp(positions) / step) + 2)
