"""The one way from observed depths to judged posteriors, which every kind of fit takes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from tierra.arrays import BoolArray, FloatArray
from tierra.fitting.inputs.data import Data
from tierra.fitting.inputs.problem import Problem
from tierra.fitting.likelihood.building import FINE, ModelFamily, projection_of
from tierra.fitting.likelihood.projection import Projection
from tierra.fitting.posterior.dropping import reweighted
from tierra.fitting.posterior.samples import Posterior
from tierra.fitting.posterior.sampling import EVIDENCE_ONLY, QUICK, Effort, sample
from tierra.fitting.trust.estimates import Estimate, with_true_values
from tierra.fitting.trust.verdict import Judgement

# The likelihood on a few bins is checked against that on all, at some samples. It should be this close...
_WANTED_REDUCTION_ERROR = 0.03
# ...and beyond this it would move an interval.
_LARGEST_REDUCTION_ERROR = 0.15
_SAMPLES_PER_CHECKED_POINT = 64
_MOST_CHECKED_POINTS = 32
_POSTERIOR_SNAPSHOTS = 512
_REFINEMENTS = 2


def _reduction_error(posterior: Posterior, effort: Effort) -> float:
    count = min(int(effort.effective_samples / _SAMPLES_PER_CHECKED_POINT) + 1, _MOST_CHECKED_POINTS)
    return posterior.model.reduction_error(posterior.depth, posterior.some_points(count))


class Pipeline:
    """What is built once for a problem, and serves any number of spectra."""

    def __init__(self, problem: Problem, projection: Projection | None = None) -> None:
        self.problem = problem
        self.projection = projection or projection_of(problem, FINE)
        self._family = ModelFamily(problem, self.projection)

    @cached_property
    def _flat(self) -> Pipeline:
        return Pipeline(self.problem.flat)

    def sample(self, depths: FloatArray, effort: Effort, streams: Sequence[int]) -> list[Posterior]:
        """Each of `depths[spectra, bins]` has its own random stream."""
        found = {}
        for batch in self._family.batches(depths):
            rows = batch.rows.tolist()
            runs = sample(
                self.problem, batch.model, batch.observations, effort, [streams[row] for row in rows]
            )
            for row, run in zip(rows, runs, strict=True):
                found[row] = Posterior(self.problem, batch.model, depths[row], run)
        return [found[row] for row in range(len(depths))]

    def _refined(self, posterior: Posterior, effort: Effort, stream: int) -> Posterior:
        """Where the few bins do not carry the posterior's spectra well enough, sample with more."""
        accuracy = FINE
        error = _reduction_error(posterior, effort)
        allowed = _WANTED_REDUCTION_ERROR if effort.watches_all else _LARGEST_REDUCTION_ERROR
        for _ in range(_REFINEMENTS):
            if error > allowed:
                accuracy = replace(accuracy, lost_by_reduction=accuracy.lost_by_reduction / 3)
                projection = projection_of(
                    self.problem, accuracy, posterior.some_points(_POSTERIOR_SNAPSHOTS)
                )
                [posterior] = Pipeline(self.problem, projection).sample(
                    posterior.depth[None], effort, [stream]
                )
                error = _reduction_error(posterior, effort)
        return replace(posterior, is_exact=error <= _LARGEST_REDUCTION_ERROR)

    def judge(
        self, depths: FloatArray, effort: Effort, streams: Sequence[int], *, self_test_passed: bool
    ) -> list[Judgement]:
        target = self.problem.target
        flat_lines = self._flat.sample(depths, QUICK if effort.watches_all else EVIDENCE_ONLY, streams)
        judgements = []
        for posterior, flat, stream in zip(
            self.sample(depths, effort, streams), flat_lines, streams, strict=True
        ):
            posterior = with_true_values(self._refined(posterior, effort, stream), effort, stream)
            judgements.append(Judgement(Estimate(posterior, target), flat.run.log_evidence, self_test_passed))
        return judgements


def on_fewer_bins(whole: Posterior, rest: Data, kept: BoolArray, effort: Effort) -> Posterior:
    """Reweight the samples where that serves, or else sample the same model on the rest."""
    model = whole.model.on_bins(rest, kept)
    # Without one of only two data sets, the posterior may spread to where there are no samples.
    run = reweighted(whole.model, whole.run, model) if len(whole.model.data.parts) > 2 else None
    if run is None:
        [run] = sample(whole.problem, model, model.observe(rest.depth[None]), effort, [0])
    return with_true_values(Posterior(whole.problem, model, rest.depth, run), effort, 0)
