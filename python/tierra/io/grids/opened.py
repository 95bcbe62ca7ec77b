"""What a reader of one layout hands on."""

from dataclasses import dataclass, field

from tierra.arrays import Json
from tierra.grid import Storage


@dataclass(frozen=True)
class Opened:
    models: Storage
    rows: list[Json]
    """Each model's parameters, as its file names them."""
    units: list[dict[str, str]]
    kind: str
    """How the files were understood."""
    stated: Json = field(default_factory=dict)
    """What a cube of tierra's own says of itself."""
    holes: dict[str, str] = field(default_factory=dict)
