"""`weigh_star`: whether the star alone explains a spectrum."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Unpack

from tierra.arrays import FloatArray
from tierra.atmosphere.model import Atmosphere
from tierra.errors import InputError
from tierra.fitting.findings.setting_up import problem_of, require_atmosphere, with_settings
from tierra.fitting.inputs.data import Data, Spectra
from tierra.fitting.inputs.problem import Problem, check_names
from tierra.fitting.pipeline import Pipeline
from tierra.fitting.posterior.best_model import BestModel, best_model
from tierra.fitting.posterior.samples import Posterior
from tierra.fitting.posterior.sampling import FOR_EVIDENCE
from tierra.fitting.settings import FitOptions, Settings
from tierra.fitting.sources.base import FlatLine
from tierra.fitting.terms.star import caveat_of
from tierra.shown import Shown
from tierra.tasks import run_tasks, single_threaded_blas

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FLAT = "flat planet"
FLAT_AND_STAR = "flat planet with spots and faculae"
AIR = "atmosphere"
AIR_AND_STAR = "atmosphere with spots and faculae"
_STARTS = 256


class Explanation(NamedTuple):
    """The Bayes factors are against a flat planet before a clean star, with the same noise terms."""

    log_bayes_factor: float
    log_bayes_factor_error: float
    log_bayes_factor_without_discrepancy: float
    chi2: float
    """Of its best model, with the errors as given."""


def _gain_from_star(factors: dict[str, float]) -> float:
    return max(factors[FLAT_AND_STAR], factors[AIR_AND_STAR]) - max(factors[FLAT], factors[AIR])


@dataclass(frozen=True, repr=False, eq=False)
class StarEvidence(Shown):
    """What `weigh_star` returns."""

    explanations: dict[str, Explanation]
    """`flat planet` and `atmosphere`, each also `... with spots and faculae`."""
    best_models: dict[str, FloatArray]
    """Each explanation's depths in the data's bins, with its offsets."""
    data: Data
    caveat: str
    """A sentence, if the star's spectra do not reach the temperatures of usual spots."""

    @property
    def for_atmosphere(self) -> float:
        """ln B for an atmosphere against a flat planet, when both may have spots and faculae."""
        air, flat = (self.explanations[name].log_bayes_factor for name in (AIR_AND_STAR, FLAT_AND_STAR))
        return air - flat

    @property
    def for_star(self) -> float:
        """ln B for the better explanation with spots and faculae, against the better one without."""
        return _gain_from_star({name: one.log_bayes_factor for name, one in self.explanations.items()})

    @property
    def for_star_without_discrepancy(self) -> float:
        """The same if the models are exact."""
        return _gain_from_star(
            {name: one.log_bayes_factor_without_discrepancy for name, one in self.explanations.items()}
        )

    def plot(self, bins: int | None = None) -> "Figure":
        """Return a Matplotlib figure of each explanation's best model, with the data in `bins` points."""
        from tierra.report.finding_figures import star_figure

        return star_figure(self, bins)

    def __repr__(self) -> str:
        return f"<ln B = {self.for_star:z.1f} for the star, {self.for_atmosphere:z.1f} for an atmosphere>"

    def __str__(self) -> str:
        from tierra.report.finding_words import star_lines

        return "\n".join(star_lines(self))


def _rivals(problem: Problem, settings: Settings) -> list[Problem]:
    """All have the same noise terms, so that none gains by those."""
    flat = FlatLine(problem.data, problem.source.baseline)
    clean, spotted = (with_settings(problem, own) for own in (settings.replace(star=None), settings))
    return [clean.with_source(flat), spotted.with_source(flat), clean, spotted]


def _posterior(problem: Problem) -> Posterior:
    [posterior] = Pipeline(problem).sample(problem.data.depth[None], FOR_EVIDENCE, [0])
    return posterior


def _best(posterior: Posterior) -> BestModel:
    reduction = posterior.model.projection.reduction
    return best_model(posterior.problem, reduction, posterior.some_points(_STARTS))


def star_evidence_of(problem: Problem) -> StarEvidence:
    assert problem.settings.star is not None
    rivals = _rivals(problem, problem.settings)
    if problem.settings.discrepancy:
        rivals += _rivals(problem, problem.settings.replace(discrepancy=False))
    posteriors = list(run_tasks(_posterior, rivals, "weighing the star"))
    headline, exact = posteriors[:4], posteriors[-4:]
    best = dict(zip((FLAT, FLAT_AND_STAR, AIR, AIR_AND_STAR), map(_best, exact), strict=True))
    explanations = {
        name: Explanation(
            own.run.log_evidence - headline[0].run.log_evidence,
            own.run.log_evidence_error,
            if_exact.run.log_evidence - exact[0].run.log_evidence,
            best[name].chi2,
        )
        for name, own, if_exact in zip(best, headline, exact, strict=True)
    }
    depths = {name: model.depth for name, model in best.items()}
    return StarEvidence(explanations, depths, problem.data, caveat_of(problem.settings.star))


def weigh_star(atmosphere: Atmosphere, spectrum: Spectra, **options: Unpack[FitOptions]) -> StarEvidence:
    """Give the evidence for a flat planet and for an atmosphere, each with and without spots and faculae.

    Args:
        atmosphere: The planet's.
        spectrum: The observed spectrum, or a list with one for each visit.
        **options: As for `fit`, and `star` is needed. Each visit has its own spots; see `tie_spots`.

    Returns:
        The four explanations, and from them `.for_star` and `.for_atmosphere`.

    Raises:
        InputError: As for `detect`, or if there is no `star`.
    """
    require_atmosphere(atmosphere)
    settings = Settings(**options)
    if settings.star is None:
        raise InputError("weighing the star needs its spectra: give `star=`, as read_star returns")
    with single_threaded_blas():
        problem = problem_of(atmosphere, spectrum, settings)
        check_names([problem])
        return star_evidence_of(problem)
