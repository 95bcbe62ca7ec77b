"""`tierra fetch`: download the protocol's published inputs."""

import hashlib
import zipfile
from pathlib import Path

import tierra
from tierra.arrays import PathLike
from tierra.errors import InputError, about, reading
from tierra.io.outputs import require_new
from tierra.protocol import published
from tierra.provenance import hash_file
from tierra.tasks import show_progress

ZENODO = "https://zenodo.org/records"
_TIMEOUT_SECONDS = 60
_RETRIES = 5
_BUSY = (429, 500, 502, 503, 504)
_CHUNK_BYTES = 1 << 20


def _is_verified(path: Path, item: published.Download) -> bool:
    if not path.is_file() or path.stat().st_size != item.size:
        return False
    return hash_file(path, "md5") == item.md5 and item.sha256 in (None, hash_file(path))


def _stream(url: str, path: Path, size: int) -> None:
    """urllib3 waits as long as a Retry-After header asks, and otherwise twice as long each time."""
    import requests
    from requests.adapters import HTTPAdapter, Retry

    retries = Retry(_RETRIES, connect=1, status_forcelist=_BUSY, backoff_factor=0.5, raise_on_status=False)
    with requests.Session() as session, path.open("wb") as file:
        session.mount(url, HTTPAdapter(max_retries=retries))
        session.headers["User-Agent"] = f"tierra/{tierra.__version__}"
        response = session.get(url, stream=True, timeout=_TIMEOUT_SECONDS)
        response.raise_for_status()
        for chunk in show_progress(response.iter_content(_CHUNK_BYTES), path.name, -(-size // _CHUNK_BYTES)):
            if file.write(chunk) and file.tell() > size:
                break


def _download(item: published.Download, folder: Path, base_url: str) -> Path:
    url = f"{base_url.rstrip('/')}/{item.record}/files/{item.name}"
    path = folder / item.name
    if _is_verified(path, item):
        return path
    try:
        _stream(url, path, item.size)
    except (OSError, ValueError) as error:
        raise InputError(f"{url}: the download failed: {error}") from None
    finally:
        if not _is_verified(path, item):
            path.unlink(missing_ok=True)
    if not path.exists():
        raise InputError(f"{url}: the download failed its check: it does not have the pinned size and sums")
    return path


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


def fetch(output: PathLike, *, base_url: str = ZENODO) -> list[Path]:
    """Download and verify the protocol's two model archives and its PRISM file (335 MB).

    Until all are there they are kept beside `output`, in a hidden folder from which the same call goes on.

    Args:
        output: A new directory.
        base_url: A mirror of Zenodo's records.

    Returns:
        The verified files.

    Raises:
        InputError: If a download fails or does not have its pinned checksum, or `output` exists.
    """
    target = Path(output)
    require_new(target)
    folder = target.with_name(f".{target.name}.tierra-downloads")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        paths = [
            _download(item, folder, base_url)
            for item in (*published.ARCHIVES.values(), published.PRISM_ARCHIVE)
        ]
        paths.insert(-1, _extract_prism(paths[-1]))
    except InputError as error:
        if any(folder.iterdir()):
            raise InputError(f"{error}. The verified files are kept in {folder} for the next try") from None
        folder.rmdir()
        raise
    require_new(target)
    folder.rename(target)
    return [target / path.name for path in paths]
