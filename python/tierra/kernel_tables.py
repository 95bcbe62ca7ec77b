"""Arrays that a kernel reads many times, and so keeps a copy of."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tierra import _core
from tierra.arrays import AnyArray


class HasCore:
    def __getstate__(self) -> dict[str, Any]:
        """The Rust object cannot be sent to another process, which builds its own."""
        return {key: value for key, value in vars(self).items() if key != "core"}


@dataclass(frozen=True)
class Tables(HasCore):
    """Arrays by name. They are copied to Rust once."""

    arrays: dict[str, AnyArray] = field(default_factory=dict)
    base: Tables | None = None
    """It supplies the other names, with no further copy."""

    @cached_property
    def core(self) -> _core.Tables:
        return _core.Tables(self.arrays, self.base.core if self.base else None)
