"""One role's arrays, with the manifest that identifies them."""

from dataclasses import dataclass

from tierra.arrays import AnyArray, Json


@dataclass(frozen=True)
class Bundle:
    manifest: Json
    manifest_sha256: str
    arrays: dict[str, AnyArray]
