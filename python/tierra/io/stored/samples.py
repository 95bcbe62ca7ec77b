"""Posterior samples as netCDF-4, in the layout that `arviz.from_netcdf` opens."""

import io
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from tierra.arrays import AnyArray

VERSION = 1


def write_samples(path: Path, groups: Mapping[str, Mapping[str, AnyArray]]) -> None:
    """Write `groups[group][variable]` of shape `[chain, draw]`. Categories are stored as text."""
    import h5py

    # Built in memory, because HDF5 reports a full disk late, from its destructors.
    content = io.BytesIO()
    with h5py.File(content, "w", track_order=True) as file:
        file.attrs.update(inference_library="tierra", tierra_format_version=VERSION)
        for name, variables in groups.items():
            group = file.create_group(name, track_order=True)
            for dimension, size in zip(("chain", "draw"), next(iter(variables.values())).shape, strict=True):
                group[dimension] = np.arange(size)
                group[dimension].make_scale(dimension)
            for key, values in variables.items():
                safe = key.replace("/", "_")
                while safe in group or safe == ".":
                    safe += "_"
                group[safe] = (
                    values.astype(object).astype(h5py.string_dtype()) if values.dtype.kind == "U" else values
                )
                for axis, dimension in zip(group[safe].dims, ("chain", "draw"), strict=True):
                    axis.attach_scale(group[dimension])
    path.write_bytes(content.getvalue())
