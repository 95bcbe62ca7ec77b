"""HDF5, netCDF-4 and classic netCDF files, behind one small interface."""

import io
import math
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from tierra.arrays import AnyArray
from tierra.errors import InputError, reading

MAX_VALUES_READ = 1 << 25
_NETCDF_DEFAULT_FILL = 9.9692099683868690e36


def as_text(value: Any) -> str:
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


@dataclass(frozen=True)
class Variable:
    name: str
    dimensions: tuple[str, ...]
    attributes: Mapping[str, Any]
    stored: Any

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.stored.shape or ())

    @property
    def unit(self) -> str:
        return as_text(self.attributes.get("units", self.attributes.get("unit", "")))

    def read(self, index: tuple[int | slice, ...] = ()) -> AnyArray:
        """Return text as text, and numbers unpacked, with fill values as NaN (the CF conventions)."""
        if math.prod(np.broadcast_to(0, self.shape)[index].shape) > MAX_VALUES_READ:
            raise InputError(f"{self.name} holds more than the limit of {MAX_VALUES_READ:,} values")
        raw = np.array(self.stored[index])
        if raw.dtype.kind == "S" and raw.itemsize == 1 and raw.ndim == 2:
            raw = np.array([b"".join(row) for row in raw])
        if raw.dtype.kind not in "fiub":
            return np.array([as_text(item) for item in raw.ravel()]).reshape(raw.shape)
        values = raw.astype(np.float64)
        fills = [self.attributes[key] for key in ("_FillValue", "missing_value") if key in self.attributes]
        for fill in fills or [_NETCDF_DEFAULT_FILL]:
            values[np.isin(values, fill)] = np.nan
        scale = self.attributes.get("scale_factor", 1.0)
        offset = self.attributes.get("add_offset", 0.0)
        return np.asarray(values * np.asarray(scale).item() + np.asarray(offset).item())


@dataclass(frozen=True)
class Container:
    attributes: Mapping[str, Any]
    variables: dict[str, Variable]


def _hdf5_variables(file: Any) -> dict[str, Variable]:
    import h5py

    variables = {}

    def visit(name: str, item: Any) -> None:
        if not isinstance(item, h5py.Dataset) or "not a netCDF variable" in as_text(
            item.attrs.get("NAME", "")
        ):
            return
        if item.external or item.is_virtual:
            raise InputError(f"{name} is stored in another file")
        # h5py's dimension-scale calls can crash on a damaged file, so their attributes are read directly.
        own = [name if "CLASS" in item.attrs else ""] * item.ndim
        attached = [
            file[scales[0]].name.lstrip("/") if len(scales) else ""
            for scales in item.attrs.get("DIMENSION_LIST", [])
        ]
        name = as_text(name)
        dimensions = tuple(map(as_text, attached or own))
        variables[name] = Variable(name, dimensions, item.attrs, item)

    file.visititems(visit)
    return variables


@contextmanager
def _open_classic(stream: BinaryIO, *, mapped: bool) -> Iterator[Container]:
    from scipy.io import netcdf_file

    try:
        dataset: Any = netcdf_file(stream, mmap=mapped)
    except MemoryError:
        raise InputError("has a netCDF header that declares more than the file holds") from None
    # SciPy gives a netCDF attribute as a Python attribute of the same name.
    variables = {
        name: Variable(name, item.dimensions, vars(item), item.data)
        for name, item in dataset.variables.items()
    }
    try:
        yield Container(vars(dataset), variables)
    finally:
        # SciPy warns that the variables keep the mapping open, which they do until they are dropped.
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            dataset.close()


@contextmanager
def open_container(source: bytes | Path) -> Iterator[Container]:
    """Open a file or its bytes. Whatever fails inside the block is blamed on the file."""
    with (
        reading("HDF5 or netCDF"),
        io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as stream,
    ):
        classic = stream.read(3) == b"CDF"
        stream.seek(0)
        if classic:
            with _open_classic(stream, mapped=isinstance(source, Path)) as container:
                yield container
        else:
            import h5py

            # By its path, HDF5 would refuse a file that this process has open with other locking flags.
            with h5py.File(stream, "r") as file:
                yield Container(file.attrs, _hdf5_variables(file))
