"""One parameter's posterior in a few numbers."""

from typing import NotRequired, TypedDict

import numpy as np

from tierra.arrays import FloatArray
from tierra.fitting.priors import Parameter
from tierra.fitting.sampling import mixing_of


class Summary(TypedDict):
    """A numeric parameter has the first four, in its unit, and a categorical one `probabilities`."""

    median: NotRequired[float]
    lower: NotRequired[float]
    upper: NotRequired[float]
    best: NotRequired[float]
    probabilities: NotRequired[dict[str, float]]
    unit: str
    prior: str
    effective_samples: float
    r_hat: float


def summarise(
    parameter: Parameter, chains: FloatArray, draws: FloatArray, best: float, level: float
) -> Summary:
    """Summarise natural `draws[steps, chains]`, which may hold a model error, with a central interval.

    R-hat is that of the sampler's own `chains`, since an added error would hide their disagreement.
    """
    mixing = mixing_of(chains)
    has_error = not np.array_equal(draws, parameter.natural(chains))
    summary = Summary(
        unit=parameter.unit,
        prior=parameter.describe(),
        effective_samples=mixing_of(draws).effective_samples if has_error else mixing.effective_samples,
        r_hat=mixing.r_hat,
    )
    if parameter.categories:
        counts = np.bincount(parameter.category(draws).ravel(), minlength=len(parameter.categories))
        shares = (counts / draws.size).tolist()
        return {"probabilities": dict(zip(parameter.categories, shares, strict=True)), **summary}
    median, lower, upper = np.quantile(draws, [0.5, (1 - level) / 2, (1 + level) / 2]).tolist()
    return {"median": median, "lower": lower, "upper": upper, "best": best, **summary}
