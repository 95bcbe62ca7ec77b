"""Posterior samples as netCDF-4, in the layout that `arviz.from_netcdf` opens."""

import io
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from tierra.arrays import AnyArray
from tierra.errors import InputError
from tierra.fitting.results import Fit, Verdict

VERSION = 1
AVERAGE_FILE = "samples-average.nc"


def stored_name(name: str) -> str:
    """Return the nearest name that netCDF allows beside the dimensions'."""
    return f"{name}_" if name in ("chain", "draw", ".") else name.replace("/", "_")


def _groups_of(result: Verdict) -> dict[str, dict[str, AnyArray]]:
    """Return `[chain, draw]` by group and variable."""
    _, chains = result.marginals[0].draws.shape
    without_error = {
        name: draws
        for name, draws in result.within_grid_samples.items()
        if name == result.target.name or not np.array_equal(draws, result.samples[name])
    }
    groups = {"posterior": result.samples, "within_grid": without_error}
    if isinstance(result, Fit):
        run = result.posterior.linked_run or result.posterior.run
        groups["sample_stats"] = {"log_likelihood_total": run.log_likelihood}
    return {
        group: {name: np.ascontiguousarray(draws.reshape(-1, chains).T) for name, draws in variables.items()}
        for group, variables in groups.items()
    }


def as_arviz(result: Verdict) -> Any:
    try:
        xarray = import_module("xarray")
    except ImportError:
        raise InputError("to_arviz needs ArviZ: pip install arviz") from None
    datasets = {}
    for group, variables in _groups_of(result).items():
        chains, draws = next(iter(variables.values())).shape
        datasets[group] = xarray.Dataset(
            {stored_name(name): (("chain", "draw"), values) for name, values in variables.items()},
            coords={"chain": np.arange(chains), "draw": np.arange(draws)},
        )
    return xarray.DataTree.from_dict(datasets)


def write_samples(path: Path, result: Verdict) -> None:
    """Categories are stored as text."""
    import h5py

    # Built in memory, because HDF5 reports a full disk late, from its destructors.
    content = io.BytesIO()
    with h5py.File(content, "w", track_order=True) as file:
        file.attrs.update(inference_library="tierra", tierra_format_version=VERSION)
        for name, variables in _groups_of(result).items():
            group = file.create_group(name, track_order=True)
            for dimension, size in zip(("chain", "draw"), next(iter(variables.values())).shape, strict=True):
                group[dimension] = np.arange(size)
                group[dimension].make_scale(dimension)
            for key, values in variables.items():
                safe = stored_name(key)
                while safe in group:
                    safe += "_"
                group[safe] = (
                    values.astype(object).astype(h5py.string_dtype()) if values.dtype.kind == "U" else values
                )
                for axis, dimension in zip(group[safe].dims, ("chain", "draw"), strict=True):
                    axis.attach_scale(group[dimension])
    path.write_bytes(content.getvalue())


def read_samples(path: Path) -> dict[str, dict[str, AnyArray]]:
    """Return `[chain, draw]` by group and variable."""
    import h5py

    with h5py.File(path) as file:
        return {name: {key: values[()] for key, values in group.items()} for name, group in file.items()}
