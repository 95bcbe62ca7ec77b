"""`tierra fetch`: download the protocol's published inputs."""

import hashlib
from pathlib import Path

from tierra import tasks
from tierra.arrays import PathLike
from tierra.errors import InputError, about
from tierra.io.grids.members import Members
from tierra.io.outputs import new_directory
from tierra.protocol import published
from tierra.provenance import hash_file

ZENODO = "https://zenodo.org/records"
_TIMEOUT_SECONDS = 60


def _download(item: published.Download, folder: Path, base_url: str) -> Path:
    import pooch

    url = f"{base_url.rstrip('/')}/{item.record}/files/{item.name}"
    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(
        progressbar=tasks.is_watched(), chunk_size=1 << 20, timeout=_TIMEOUT_SECONDS
    )
    with about(url):
        try:
            path = Path(pooch.retrieve(url, f"md5:{item.md5}", item.name, folder, downloader=downloader))
        except ValueError as error:
            raise InputError(f"the download failed its check: {error}") from None
        except OSError as error:
            raise InputError(f"the download failed: {error}") from None
        if path.stat().st_size != item.size or (item.sha256 and hash_file(path) != item.sha256):
            raise InputError("the download does not have the pinned size and SHA-256")
    return path


def fetch(output: PathLike, *, base_url: str = ZENODO) -> list[Path]:
    """Download and verify the protocol's two model archives and its PRISM file (335 MB).

    Args:
        output: A new directory.
        base_url: A mirror of Zenodo's records.

    Returns:
        The verified files.

    Raises:
        InputError: If a download fails or does not have its pinned checksum, or `output` exists.
    """
    with new_directory(output) as folder:
        names = [_download(item, folder, base_url).name for item in published.ARCHIVES.values()]
        archive = _download(published.PRISM_ARCHIVE, folder, base_url)
        with about(archive.name):
            members = Members(archive, zipped=True)
            found = [name for name in members.names() if name.endswith(published.PRISM_MEMBER)]
            content = members.read(found[0]) if found else b""
            if hashlib.sha256(content).hexdigest() != published.PRISM_SHA256:
                raise InputError(f"has no {published.PRISM_MEMBER} with the pinned SHA-256")
        names.append(Path(published.PRISM_MEMBER).name)
        (folder / names[-1]).write_bytes(content)
    return [Path(output) / name for name in [*names, archive.name]]
