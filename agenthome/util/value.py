"""The base of our own data types. Defining a dataclass is slow enough to delay each command."""

from typing import Any, Self, dataclass_transform

import msgspec


@dataclass_transform(frozen_default=True, field_specifiers=(msgspec.field,))
class Value(msgspec.Struct, frozen=True):
    def replace(self, **changes: Any) -> Self:
        return msgspec.structs.replace(self, **changes)
