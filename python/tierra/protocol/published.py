"""The protocol's published inputs, all CC BY 4.0, and their pinned sums."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Download:
    record: str
    name: str
    size: int
    md5: str
    sha256: str | None = None


ARCHIVES = {
    "rcte": Download(
        "7236759",
        "RCTE_cloud_free.zip",
        31104898,
        "4b34c96d22575e6ea65b1f8d3c058092",
        "f8515dc3a0cedc91ef78b91ef96264425319fc7bbf1274997468ae8231537c80",
    ),
    "photochemical": Download(
        "7236759",
        "photochem_cloud_free.zip",
        18730827,
        "74ec83af55eeca6127629f16f01c1409",
        "f09fa3cb9d5c5bb589a18874ff869eb3b6b3d51fec3ab4b1b771e9ed9b41f213",
    ),
}
PRISM_ARCHIVE = Download("7388032", "W39_PRISM_data.zip", 284909288, "72b84bcb77a175b31f207751ca9e7e7e")
PRISM_MEMBER = "transit_spectra/FIREFLy_transit_spec.h5"
PRISM_SHA256 = "02fa509fc8cd81eaa8451a378a72cb3df7488cfcf5ea83c3b74c978f978d884c"
PRISM_TEXT_SHA256 = "b1d3aaf92d8a7b93fd9ffecaa32f52a48c54e93c336f981bd97822d6a7890b25"
