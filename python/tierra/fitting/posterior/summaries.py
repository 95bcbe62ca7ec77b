"""One parameter's posterior in a few numbers."""

from typing import NotRequired, TypedDict

import numpy as np

from tierra.arrays import FloatArray
from tierra.calibration import Constraint
from tierra.fitting.inputs.priors import Parameter
from tierra.fitting.posterior.interval import CONSTRAINTS, Marginal
from tierra.fitting.posterior.sampling import mixing_of


class Summary(TypedDict):
    """A numeric parameter has the first five, in its unit, and a categorical one `probabilities`."""

    median: NotRequired[float]
    lower: NotRequired[float]
    upper: NotRequired[float]
    best: NotRequired[float]
    constraint: NotRequired[Constraint]
    """Unless it is `measurement`, the central interval depends on where the prior ends."""
    probabilities: NotRequired[dict[str, float]]
    unit: str
    prior: str
    effective_samples: float
    r_hat: float


def summarise(
    parameter: Parameter, prior: str, chains: FloatArray, marginal: Marginal, best: float, level: float
) -> Summary:
    """The mixing is that of the sampler's own `chains`: an added error would pass for it."""
    mixing = mixing_of(chains)
    summary = Summary(
        unit=parameter.unit, prior=prior, effective_samples=mixing.effective_samples, r_hat=mixing.r_hat
    )
    draws = marginal.draws.ravel()
    if parameter.categories:
        shares = np.bincount(parameter.category(draws), minlength=len(parameter.categories)) / draws.size
        return {"probabilities": dict(zip(parameter.categories, shares.tolist(), strict=True)), **summary}
    median, lower, upper = np.quantile(draws, [0.5, (1 - level) / 2, (1 + level) / 2]).tolist()
    constraint = CONSTRAINTS[marginal.edges]
    return {
        "median": median,
        "lower": lower,
        "upper": upper,
        "best": best,
        "constraint": constraint,
        **summary,
    }
