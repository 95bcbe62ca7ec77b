"""`tierra protocol`."""

from concurrent.futures import Executor

from tierra.arrays import Json, PathLike
from tierra.io.outputs import new_directory
from tierra.io.stored import runs
from tierra.io.stored.configs import read_config
from tierra.io.stored.prepared import read_prepared
from tierra.protocol.run import plan_run, report_of, run_seeds


def run_protocol(
    grid: PathLike,
    output: PathLike,
    *,
    external_grid: PathLike | None = None,
    config: PathLike | None = None,
    smoke: bool = False,
    executor: Executor | None = None,
) -> Json:
    """Compare neural, ridge and exact-grid estimators under the frozen gates.

    Args:
        grid: A directory that `prepare` wrote.
        output: A new directory.
        external_grid: Another model family, prepared for the same instrument.
        config: A configuration file or a shipped one's name; by default the frozen one.
        smoke: Whether to make only a quick check of the machinery, which passes no gate.
        executor: Runs the seeds, in place of this machine's cores.

    Returns:
        The content of `report.json`. A failed gate is a result, and does not raise.

    Raises:
        InputError: If an input cannot be used, `output` exists, or a main run's source has been modified.
    """
    with new_directory(output) as folder:
        external = None if external_grid is None else read_prepared(external_grid)
        settings = read_config(config)
        prepared = read_prepared(grid)
        plan = plan_run(settings, read_config(), prepared, external, smoke=smoke)
        files = runs.write_inputs(folder, plan.experiment, prepared.edges)
        scores = []
        for score, arrays in run_seeds(plan, executor):
            files |= runs.write_seed(folder, score.record["seed"], arrays | score.by_state)
            scores.append(score)
        report = report_of(plan, scores, files)
        runs.write_report(folder, report)
    return report
