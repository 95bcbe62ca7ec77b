"""`tierra protocol`."""

from concurrent.futures import Executor

from tierra.arrays import Json, PathLike
from tierra.io.outputs import new_directory
from tierra.io.prepared import read_prepared
from tierra.protocol.config import read_config
from tierra.protocol.run import run


def run_protocol(
    grid: PathLike,
    output: PathLike,
    *,
    external_grid: PathLike | None = None,
    config: PathLike | None = None,
    smoke: bool = False,
    executor: Executor | None = None,
) -> Json:
    """Run the protocol on prepared grids into the new directory `output`, and return its report."""
    with new_directory(output) as folder:
        external = None if external_grid is None else read_prepared(external_grid)
        return run(folder, read_config(config), read_prepared(grid), external, smoke, executor)
