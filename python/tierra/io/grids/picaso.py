"""PICASO model files: one netCDF file a model, with parameters in JSON attributes."""

import ast
import json
import math
import re
from functools import lru_cache
from typing import Any

import numpy as np

from tierra.arrays import FloatArray, Json
from tierra.errors import InputError, reading
from tierra.io.formats import HDF5_MAGIC
from tierra.io.grids.damage import Damaged
from tierra.io.tables import units
from tierra.io.tables.containers import as_text, open_container

SOLAR_CARBON_TO_OXYGEN = 0.458
_GROUPS = ("planet_params", "cld_params", "cloud_params", "stellar_params", "orbit_params")
_ATTRIBUTES = (*_GROUPS, "code", "climate_params")
_ARRAYS = ("wavelength", "transit_depth")
_MAX_ATTRIBUTE_LENGTH = 1 << 20
_LOG_TOLERANCE = 0.002
_NUMBER = r"([-+]?\d+(?:\.\d+)?(?:e[-+]?\d+)?)"
_ARCHIVE_NAME = re.compile(
    rf"planet_{_NUMBER}_grav_{_NUMBER}_mh_{_NUMBER}_CO_{_NUMBER}_sm_{_NUMBER}_v_{_NUMBER}", re.IGNORECASE
)


def _hdf5_header(content: bytes) -> tuple[dict[str, str], list[list[int]] | None]:
    """Return the attributes, and the offset and length of each array if both are plain float64.

    h5py's low-level interface costs a third as much as its objects, which counts over thousands of files.
    """
    from h5py import h5a, h5d, h5f, h5t

    attributes = {}
    places = []
    file = h5f.open_file_image(content)
    for name in _ATTRIBUTES:
        if h5a.exists(file, name.encode()):
            attribute = h5a.open(file, name.encode())
            kind = attribute.get_type()
            shape = attribute.shape
            fixed = isinstance(kind, h5t.TypeStringID) and not kind.is_variable_str()
            if shape in ((), (1,)) and kind.get_size() <= _MAX_ATTRIBUTE_LENGTH:
                value = np.zeros(shape, f"S{kind.get_size()}" if fixed else attribute.dtype)
                attribute.read(value, kind if fixed else None)
                attributes[name] = as_text(value)
    for name in _ARRAYS:
        if not file.links.exists(name.encode()):
            return attributes, None
        dataset = h5d.open(file, name.encode())
        offset = dataset.get_offset()
        shape = dataset.shape
        is_plain = dataset.get_type() == h5t.IEEE_F64LE and not h5a.exists(dataset, b"scale_factor")
        if offset is None or len(shape) != 1 or not is_plain:
            return attributes, None
        places.append([offset, shape[0]])
    return attributes, places


@lru_cache(maxsize=256)
def _parsed(text: str) -> Any:
    """Attributes are JSON, a Python repr or plain text."""
    for parse in (json.loads, ast.literal_eval):
        try:
            return parse(text)
        except ValueError, SyntaxError, TypeError, RecursionError:
            continue
    return text


def _parameters(attributes: dict[str, str]) -> tuple[Json, dict[str, str]]:
    values: Json = {}
    given_units = {}
    for group in _GROUPS:
        entries = _parsed(attributes.get(group, "{}"))
        if not isinstance(entries, dict):
            if group == "planet_params":
                raise InputError("planet_params is not a JSON object")
            continue
        for key, entry in entries.items():
            own = group not in ("stellar_params", "orbit_params") or key not in ("feh", "metallicity", "mh")
            name = str(key) if own and key not in values else f"{group.removesuffix('_params')}_{key}"
            value = entry.get("value") if isinstance(entry, dict) else entry
            if isinstance(value, int | float | str) and value != "None":
                # PICASO's own recipe for a grid stores numbers as text. A sign is kept, since it shows dex.
                is_number = isinstance(value, str) and re.fullmatch(_NUMBER, value) and value[0] != "+"
                values[name] = float(value) if is_number else value
                if isinstance(entry, dict) and isinstance(entry.get("unit"), str):
                    given_units[name] = entry["unit"]
    return values, given_units


def _require_agreement(label: str, named: float, key: str, stored: Any, *expected: float) -> None:
    agrees = isinstance(stored, int | float) and any(
        math.isclose(stored, e, rel_tol=0.005, abs_tol=1e-9) for e in expected
    )
    if stored is not None and not agrees:
        raise InputError(
            f"the name gives {label} {named:g}, which disagrees with the stored {key} of {stored!r}"
        )


def _label_from_name(name: str, values: Json) -> None:
    """Take the labels that the name gives, and check each against the stored metadata."""
    archive = _ARCHIVE_NAME.search(name)
    if (match := re.search(rf"(?<![a-z])mh_?{_NUMBER}", name, re.IGNORECASE)) and abs(float(match[1])) < 300:
        named = float(match[1])
        stored = values.get("mh")
        number = float(str(stored)) if re.fullmatch(_NUMBER, str(stored)) else math.nan
        linear = number > 0 and abs(math.log10(number) - named) <= _LOG_TOLERANCE
        same = abs(number - named) <= _LOG_TOLERANCE
        signed = archive is not None or match[1][0] in "+-"
        if linear or (archive and (same or stored is None)):
            values.pop("mh", None)
            values["log_metallicity"] = named
        elif signed and (same or stored is None):
            # The sign shows that this value, and so every model's, is in dex.
            values["mh"] = f"{named:+}"
        elif signed:
            raise InputError(
                f"the name gives log metallicity {named:g}, which disagrees with the stored mh of {stored!r}"
            )
    if archive:
        tint, relative, heat = (float(archive[group]) for group in (1, 4, 6))
        values.setdefault("sma", float(archive[5]))
        key = "co" if "co" in values else "cto"
        ratio = round(relative * SOLAR_CARBON_TO_OXYGEN, 9)
        stored = values.pop(key, None)
        _require_agreement("C/O (relative to solar)", relative, key, stored, ratio, relative)
        values["carbon_to_oxygen"] = ratio if stored in (None, relative) else stored
        for key, named in (("tint", tint), ("heat_redis", heat)):
            _require_agreement(key, named, key, values.get(key), named)
            values[key] = named
    if (match := re.search(r"kzz_(\d(?:\.\d+)?e\+?\d\d?)", name, re.IGNORECASE)) and (kzz := float(match[1])):
        _require_agreement("Kzz", kzz, "logkzz", values.get("logkzz"), math.log10(kzz), kzz)
        values["logkzz"] = round(math.log10(kzz), 9)
    if match := re.search(rf"fsed_?{_NUMBER}", name):
        values.setdefault("fsed", float(match[1]))


def read_header(name: str, content: bytes) -> Json:
    """Return a model's parameters, their units, its code, and where its arrays lie."""
    places = None
    if content.startswith(HDF5_MAGIC):
        try:
            with reading("HDF5 or netCDF"):
                attributes, places = _hdf5_header(content)
        except InputError as error:
            raise Damaged(error) from None
    if places is None:
        with open_container(content) as container:
            attributes = {
                key: as_text(container.attributes[key]) for key in _ATTRIBUTES if key in container.attributes
            }
            variables = list(container.variables)
            if "transit_depth" in variables and len(container.variables["transit_depth"].shape) > 1:
                raise InputError(
                    "holds many spectra, but is not a netCDF cube with a dimension for each parameter"
                )
    values, given_units = _parameters(attributes)
    if places is None and not set(_ARRAYS) <= set(variables):
        missing = "transit depth (transit_depth)" if "transit_depth" not in variables else "wavelength"
        found = ", ".join(key for key in variables if len(key) > 5)[:200]
        raise InputError(
            f"has no {missing}, so it is not a transmission model. Its parameters: "
            f"{values}. It holds: {found}"
        )
    with reading("a model's parameters"):
        _label_from_name(name.rpartition("/")[2], values)
    code = _parsed(attributes.get("code", "null"))
    climate = _parsed(attributes.get("climate_params", "{}"))
    return {
        "converged": not isinstance(climate, dict)
        or str(climate.get("converged")).lower() not in ("0", "0.0", "false"),
        "values": values,
        "units": given_units,
        "code": json.loads(json.dumps(code, default=str, skipkeys=True)),
        "places": places,
    }


def read_arrays(content: bytes, places: list[list[int]] | None) -> tuple[FloatArray, FloatArray]:
    """Return wavelength and depth. The depth is a fraction, whatever its `units` attribute says."""
    if places:
        with reading("HDF5 or netCDF"):
            wavelength, depth = (np.frombuffer(content, "<f8", count, offset) for offset, count in places)
    else:
        with open_container(content) as container:
            wavelength, depth = (container.variables[name].read().astype(np.float64) for name in _ARRAYS)
    if wavelength.ndim != 1 or depth.shape != wavelength.shape or wavelength.size < 2:
        raise InputError(f"wavelength has shape {wavelength.shape} but transit_depth has {depth.shape}")
    if not 0.1 < wavelength[wavelength.size // 2] < 40:
        wavelength = wavelength * units.MICRONS_PER[units.wavelength_unit(wavelength, None)]
    return wavelength, depth
