"""`tierra fetch`: download opacity tables, or the protocol's published inputs."""

import hashlib
import shutil
import warnings
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from urllib.parse import quote

from tierra.arrays import PathLike, as_switch
from tierra.atmosphere import folders, library
from tierra.atmosphere.model import Names, names_in
from tierra.atmosphere.opacities import read_collisions, read_lines
from tierra.errors import InputError, Notice, about, reading
from tierra.io.downloads import UNFINISHED, download
from tierra.io.outputs import require_new
from tierra.protocol import published
from tierra.provenance import hash_file

ZENODO = "https://zenodo.org/records"
# No table of the library is a third of this.
_LARGEST_TABLE_BYTES = 2 << 30


def _is_verified(path: Path, item: published.Download) -> bool:
    if not path.is_file() or path.stat().st_size != item.size:
        return False
    return hash_file(path, "md5") == item.md5 and item.sha256 in (None, hash_file(path))


def _published(item: published.Download, folder: Path, base_url: str) -> Path:
    def check(path: Path) -> None:
        if not _is_verified(path, item):
            raise InputError("it does not have the pinned size and sums")

    url = f"{base_url.rstrip('/')}/{item.record}/files/{item.name}"
    return download(url, folder / item.name, check, item.size)


def _extract_prism(archive: Path) -> Path:
    with about(archive.name), reading("a zip archive"), zipfile.ZipFile(archive) as members:
        found = [
            name
            for name in members.namelist()
            if name.endswith(published.PRISM_MEMBER) and "__MACOSX" not in name
        ]
        content = members.read(found[0]) if found else b""
        if hashlib.sha256(content).hexdigest() != published.PRISM_SHA256:
            raise InputError(f"has no {published.PRISM_MEMBER} with the pinned SHA-256")
    path = archive.with_name(Path(published.PRISM_MEMBER).name)
    path.write_bytes(content)
    return path


def _protocol_inputs(base_url: str, folder: Path) -> list[Path]:
    items = (*published.ARCHIVES.values(), published.PRISM_ARCHIVE)
    paths = [_published(item, folder, base_url) for item in items]
    paths.insert(-1, _extract_prism(paths[-1]))
    return paths


def _check_table(entry: library.Entry, path: Path) -> None:
    """No checksums are published. HDF5 knows its own length, so a file that opens is whole."""
    with path.open("rb") as file:
        if file.read(64).lstrip().startswith(b"<"):
            raise InputError(
                "the server sent a web page, as it does for a name that its library no longer has"
            )
    (read_collisions if "--" in entry.folder else read_lines)(path)


def _entries(gases: Names | None) -> list[library.Entry]:
    """The tables of collisions are small, and always come too."""
    known = {name.lower(): name for name in library.ENTRIES if "--" not in name}
    wanted = list(known.values()) if gases is None else names_in("gases", gases)
    if not wanted or any(gas.lower() not in known for gas in wanted):
        raise InputError(f"`gases=` must be among {', '.join(known.values())}, not {','.join(wanted)!r:.80}")
    chosen = {known[gas.lower()] for gas in wanted}
    return [entry for name, entry in library.ENTRIES.items() if name in chosen or "--" in name]


def _opacity_tables(entries: list[library.Entry], base_url: str, folder: Path) -> list[Path]:
    size = sum(entry.size for entry in entries)
    warnings.warn(
        f"fetching {len(entries)} tables, about {size / 1e9:.2g} GB, from {base_url}", Notice, stacklevel=3
    )
    return [
        download(
            f"{base_url}?p={quote('/' + entry.path, safe='')}&dl=1",
            folder / entry.path,
            partial(_check_table, entry),
            _LARGEST_TABLE_BYTES,
        )
        for entry in entries
    ]


def _gathered(target: Path, get: Callable[[Path], list[Path]]) -> list[Path]:
    require_new(target)
    folder = target.with_name(f".{target.name}.tierra-downloads")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        paths = get(folder)
    except InputError as error:
        if any(path.is_file() for path in folder.rglob("*")):
            raise InputError(f"{error}. What has arrived is kept in {folder} for the next try") from None
        shutil.rmtree(folder)
        raise
    # An earlier try may have asked for other files.
    for unfinished in list(folder.rglob(f"*{UNFINISHED}")):
        unfinished.unlink()
    require_new(target)
    folder.rename(target)
    return [target / path.relative_to(folder) for path in paths]


def fetch(
    output: PathLike, *, opacities: bool = False, gases: Names | None = None, base_url: str | None = None
) -> list[Path]:
    """Download and check opacity tables (4 GB), or the protocol's two archives and its PRISM file (335 MB).

    Until all are there they are kept beside `output`, in a hidden folder from which the same call goes on.

    Args:
        output: A new directory.
        opacities: Whether to get the tables. Their folder then serves any atmosphere that names none.
        gases: Only these gases' tables; by default all that tierra uses.
        base_url: A mirror of petitRADTRANS's library, or of Zenodo's records.

    Returns:
        The files.

    Raises:
        InputError: If a download fails or does not pass its check, or `output` exists.
    """
    if not as_switch("opacities", opacities):
        if gases is not None:
            raise InputError("`gases=` needs `opacities=True`")
        return _gathered(Path(output), partial(_protocol_inputs, base_url or ZENODO))
    paths = _gathered(Path(output), partial(_opacity_tables, _entries(gases), base_url or library.URL))
    try:
        folders.remember(Path(output))
    except OSError as error:
        warnings.warn(
            f"fits will need `opacities=`, since the folder cannot be remembered: {error}",
            Notice,
            stacklevel=2,
        )
    return paths
