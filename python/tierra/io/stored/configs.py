"""The protocol's configuration files."""

from pathlib import Path

import tierra
from tierra.arrays import Json, PathLike
from tierra.errors import about
from tierra.io.documents import read_json, require_version
from tierra.protocol.config import VERSION, check_config

_SHIPPED = Path(tierra.__file__).parent / "configs"
_FROZEN = "physical-grid-v1"
_MAX_BYTES = 1 << 20


def read_config(source: PathLike | None = None) -> Json:
    """Read a configuration file, or one that ships with tierra by its name. The default is the frozen one."""
    shipped = {path.stem: path for path in _SHIPPED.glob("*.json")}
    path = shipped[_FROZEN] if source is None else Path(source)
    if not path.exists():
        path = shipped.get(str(source), path)
    document = read_json(path, _MAX_BYTES)
    with about(path):
        require_version(document, "version", VERSION, default=1)
        return check_config(document)
