"""`detect`: the evidence for each gas, from one fit in which any of them may be absent."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Unpack

import numpy as np

from tierra.arrays import BoolArray, FloatArray
from tierra.atmosphere.model import Atmosphere
from tierra.fitting.detection import CAUTIONS, DETECTED, Detection, driving_ranges
from tierra.fitting.findings.setting_up import problem_of, require_atmosphere, source_of, with_settings
from tierra.fitting.inputs.data import Spectra
from tierra.fitting.inputs.priors import PPM, Parameter, Prior
from tierra.fitting.inputs.problem import Problem, check_names
from tierra.fitting.pipeline import Pipeline
from tierra.fitting.posterior.best_model import best_model
from tierra.fitting.posterior.interval import Interval
from tierra.fitting.posterior.samples import Posterior
from tierra.fitting.posterior.sampling import FOR_EVIDENCE, for_detections, mixing_of
from tierra.fitting.results import Fit
from tierra.fitting.settings import FitOptions, Settings
from tierra.fitting.sources.atmosphere import Contributions
from tierra.fitting.sources.atmosphere_priors import ABSENT
from tierra.shown import Shown
from tierra.tasks import run_tasks, single_threaded_blas

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# With fewer independent samples in which a gas is absent, their share is too rough, and it is refitted.
_FEWEST_ABSENT = 8
# The discrepancy may reach these shares of the features seen, and of the noise over one correlation length.
_SHARE_OF_FEATURES = 0.2
_SHARE_OF_NOISE = 0.5
# Two gases that are each merely likely would be absent together as often as by chance.
_RARER_TOGETHER = 3


class _Factor(NamedTuple):
    value: float
    error: float


@dataclass(frozen=True, repr=False)
class GasDetection(Detection):
    """What `detect` gives for each gas."""

    gas: str
    abundance: Interval
    """Of log10 of its mixing ratio, with the model error. Unless the gas is detected, it has no lower end."""
    stand_ins: dict[str, float]
    """Each gas that can take its place, with ln B for one or both of the two against neither."""


@dataclass(frozen=True, repr=False, eq=False)
class Detections(Shown, Mapping[str, GasDetection]):
    """Each gas's `Detection` by its formula, the strongest first."""

    _by_gas: dict[str, GasDetection]
    fit: Fit
    """The fit behind them, with free chemistry."""

    def __getitem__(self, gas: str) -> GasDetection:
        return self._by_gas[gas]

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_gas)

    def __len__(self) -> int:
        return len(self._by_gas)

    @property
    def detected(self) -> list[str]:
        """The gases with ln B of 3 or more."""
        return [gas for gas, found in self.items() if found.log_bayes_factor >= DETECTED]

    @cached_property
    def contributions(self) -> Contributions:
        """Of the best model, at the level of the first segment."""
        fit = self.fit
        parts = source_of(fit.posterior.problem).contributions(_best_values(fit))
        return parts.raised(fit.smooth_model[1] - parts.total)

    def plot(self, bins: int | None = None) -> "Figure":
        """Return a Matplotlib figure of what each gas and the cloud add, with the data in `bins` points."""
        from tierra.report.finding_figures import contributions_figure

        return contributions_figure(self, bins)

    def __repr__(self) -> str:
        return f"<Detections: {', '.join(self.detected) or 'none'} of {len(self)} gases>"

    def __str__(self) -> str:
        from tierra.report.finding_words import detections_lines

        return "\n".join(detections_lines(self))


def _best_values(fit: Fit) -> dict[str, FloatArray]:
    point = fit.best.point[None]
    own = fit.posterior.problem.source.parameters
    return {parameter.name: fit.model.predictor.values(parameter.name, point) for parameter in own}


def _is_absent(posterior: Posterior, gas: Parameter) -> BoolArray:
    return posterior.chains(gas, posterior.run) <= gas.floor


def _independent_samples(posterior: Posterior, gas: Parameter) -> float:
    chains = posterior.chains(gas, posterior.run)
    return min(mixing_of(chains).effective_samples, chains.size)


def _counted(posterior: Posterior, gas: Parameter) -> _Factor | None:
    """Absence has half of the prior, so the posterior odds against it are the Bayes factor."""
    if not gas.may_be_absent:
        return None
    count = _independent_samples(posterior, gas)
    share = min(float(_is_absent(posterior, gas).mean()), 1 - 1 / count)
    if share * count < _FEWEST_ABSENT:
        return None
    return _Factor(math.log((1 - share) / share), (count * share * (1 - share)) ** -0.5)


def _refitted(posterior: Posterior, gas: Parameter) -> _Factor:
    problem = posterior.problem
    settings = problem.settings.replace(priors=problem.settings.priors | {gas.name: ABSENT})
    pipeline = Pipeline(replace(problem, settings=settings), posterior.model.projection)
    [without] = pipeline.sample(posterior.depth[None], FOR_EVIDENCE, [0])
    ratio = posterior.run.log_evidence - without.run.log_evidence
    if gas.may_be_absent:
        # The whole evidence is the mean of the two. A ratio below 1 could only be sampling error.
        ratio = max(ratio, 0)
        ratio += math.log(2 - math.exp(-ratio))
    return _Factor(ratio, math.hypot(posterior.run.log_evidence_error, without.run.log_evidence_error))


def _factor(fit: Fit, gas: Parameter) -> _Factor:
    """A flat line lacks the gas too, and is far simpler than an atmosphere. So it must lose as well."""
    factor = _counted(fit.posterior, gas) or _refitted(fit.posterior, gas)
    with_gas = fit.log_evidence + (math.log(2) - np.logaddexp(0, -factor.value) if gas.may_be_absent else 0)
    return factor._replace(value=float(min(factor.value, max(with_gas - fit.flat_log_evidence, 0))))


def _factors(fits: list[Fit], gases: list[Parameter]) -> list[list[_Factor]]:
    """Return `[fits][gases]`."""
    found = list(
        run_tasks(lambda pair: _factor(*pair), list(itertools.product(fits, gases)), "weighing each gas")
    )
    return [found[at : at + len(gases)] for at in range(0, len(found), len(gases))]


def _stand_ins(posterior: Posterior, doubtful: list[Parameter]) -> dict[tuple[str, str], float]:
    """Return the pairs of which the data need one, though they need neither by itself."""
    found = {}
    for first, second in itertools.permutations(doubtful, 2):
        least = 1 / min(_independent_samples(posterior, gas) for gas in (first, second))
        one, other = _is_absent(posterior, first), _is_absent(posterior, second)
        neither = max(float(np.mean(one & other)), least)
        # Under the prior, one or both are there three times as often as neither is.
        log_factor = math.log(max(1 - neither, least) / neither / 3)
        if log_factor >= DETECTED and _RARER_TOGETHER * neither < one.mean() * other.mean():
            found[first.name, second.name] = log_factor
    return found


def _gains(fit: Fit, gas: str) -> FloatArray:
    """Return each bin's rise in log likelihood from that gas's opacity in the best model."""
    data = fit.model.data
    added = source_of(fit.posterior.problem).added_by(gas, _best_values(fit))
    misses = data.depth - fit.best_model
    return (data.whiten(misses + added) ** 2 - data.whiten(misses) ** 2) / 2


def _abundance(fit: Fit, gas: Parameter, log_factor: float) -> Interval:
    """A lower end claims that the gas is there, so it follows the detection."""
    marginal = fit.estimates[gas.name].headline
    return replace(marginal, edges=(log_factor < DETECTED, marginal.edges[1])).interval(fit.settings.level)


def _largest_discrepancy(exact: Pipeline) -> float:
    """In ppm. A fit's own prior reaches to a clear atmosphere's features, and so could be any band."""
    problem = exact.problem
    data = problem.data
    features = data.centred(best_model(problem, exact.projection.reduction, problem.starts).depth).std()
    lengths = np.log(data.upper.max() / data.lower.min()) / problem.settings.discrepancy_length
    noise = np.sqrt(lengths / np.sum(data.sigma**-2))
    return float(f"{np.hypot(_SHARE_OF_FEATURES * features, _SHARE_OF_NOISE * noise) / PPM:.2g}")


def _fits(problem: Problem) -> list[Fit]:
    """Return the headline's fit, and then that without the discrepancy if it has one."""
    # A free band would take the credit for a gas that has only one.
    settings = problem.settings.replace(band=False)
    pipelines = [Pipeline(with_settings(problem, settings.replace(discrepancy=False)))]
    if settings.discrepancy:
        default: dict[str, Prior] = {"discrepancy": (0.0, _largest_discrepancy(*pipelines))}
        pipelines.insert(
            0, Pipeline(with_settings(problem, settings.replace(priors=default | settings.priors)))
        )

    def fitted(pipeline: Pipeline) -> Fit:
        effort = for_detections(settings.effective_samples)
        [judgement] = pipeline.judge(problem.data.depth[None], effort, [0], self_test_passed=True)
        return Fit(judgement, None)

    return list(run_tasks(fitted, pipelines, "fitting free gases"))


def detections_of(problem: Problem) -> Detections:
    """The problem's chemistry is free."""
    gases = [problem.named[f"log_{gas}"] for gas in source_of(problem).absorbing]
    gases = [gas for gas in gases if gas.is_free]
    fits = _fits(problem)
    fit = fits[0]
    factors = _factors(fits, gases) if gases else [[]]
    doubtful = [gas for gas, factor in zip(gases, factors[0], strict=True) if factor.value < DETECTED]
    pairs = _stand_ins(fit.posterior, [gas for gas in doubtful if gas.may_be_absent])
    found = []
    for gas, factor, if_exact in zip(gases, factors[0], factors[-1], strict=True):
        formula = gas.name.removeprefix("log_")
        gains = _gains(fit, formula)
        stand_ins = {
            other.removeprefix("log_"): value for (own, other), value in pairs.items() if own == gas.name
        }
        detection = GasDetection(
            *factor,
            *if_exact,
            wavelength=problem.data.wavelength,
            contributions=gains,
            driving_ranges=driving_ranges(problem.data, gains) if factor.value > 0 else [],
            cautions=[reason for reason in fit.reasons if reason in CAUTIONS],
            gas=formula,
            abundance=_abundance(fit, gas, factor.value),
            stand_ins=stand_ins,
        )
        found.append(detection)
    found.sort(key=lambda detection: -detection.log_bayes_factor)
    return Detections({detection.gas: detection for detection in found}, fit)


def detect(atmosphere: Atmosphere, spectrum: Spectra, **options: Unpack[FitOptions]) -> Detections:
    """Weigh the evidence for each gas, and give its abundance or an upper limit.

    Every gas gets a mixing ratio of its own, whatever the atmosphere's chemistry, and is absent with
    probability 1/2.

    Args:
        atmosphere: Gives the planet, the opacities and the gases.
        spectrum: The observed spectrum, or a list of independent data sets.
        **options: As for `fit`. The noise model's free band is left out.

    Returns:
        A mapping from each gas to its `Detection`, which also has its `.abundance` and its `.stand_ins`.

    Raises:
        InputError: As for `fit`, or if the depth is far from the planet's.
    """
    require_atmosphere(atmosphere)
    with single_threaded_blas():
        problem = problem_of(atmosphere.with_chemistry("free"), spectrum, Settings(**options))
        check_names([problem])
        return detections_of(problem)
