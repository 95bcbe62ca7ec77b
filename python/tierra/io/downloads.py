"""A file over HTTP, which goes on from where an earlier try stopped."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import tierra
from tierra.errors import InputError
from tierra.tasks import show_progress

UNFINISHED = ".unfinished"
_TIMEOUT_SECONDS = 60
_RETRIES = 5
_BUSY = (429, 500, 502, 503, 504)
_PARTIAL_CONTENT = 206
_NOTHING_LEFT = 416
_CHUNK_BYTES = 1 << 16


def _append(response: Any, path: Path, largest: int) -> None:
    """A server that does not resume sends the whole file again."""
    response.raise_for_status()
    chunks = -(-int(response.headers.get("Content-Length", 0)) // _CHUNK_BYTES)
    with path.open("ab" if response.status_code == _PARTIAL_CONTENT else "wb") as file:
        for chunk in show_progress(response.iter_content(_CHUNK_BYTES), path.stem, chunks):
            if file.write(chunk) and file.tell() > largest:
                break


def _stream(url: str, path: Path, largest: int) -> None:
    """urllib3 waits as long as a Retry-After header asks, and otherwise twice as long each time."""
    import requests
    from requests.adapters import HTTPAdapter, Retry

    retries = Retry(_RETRIES, connect=1, status_forcelist=_BUSY, backoff_factor=0.5, raise_on_status=False)
    # A range counts the bytes as they are sent, so they must not be compressed on the way.
    headers = {"User-Agent": f"tierra/{tierra.__version__}", "Accept-Encoding": "identity"}
    if path.exists():
        headers["Range"] = f"bytes={path.stat().st_size}-"
    with requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=retries))
        response = session.get(url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS)
        if response.status_code != _NOTHING_LEFT or not path.exists():
            _append(response, path, largest)


def _passes(path: Path, check: Callable[[Path], None]) -> bool:
    try:
        check(path)
    except InputError:
        return False
    return True


def download(url: str, path: Path, check: Callable[[Path], None], largest: int) -> Path:
    """The file appears only once `check` has let it pass. One that is there and passes is kept."""
    if path.is_file() and _passes(path, check):
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(path.name + UNFINISHED)
    try:
        _stream(url, unfinished, largest)
    except (OSError, ValueError) as error:
        raise InputError(f"{path.name}: the download from {url} failed: {error}") from None
    try:
        check(unfinished)
    except InputError as error:
        unfinished.unlink()
        raise InputError(f"{path.name}: the download from {url} failed its check: {error}") from None
    return unfinished.replace(path)
