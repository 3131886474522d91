"""The base of our own data types. A dataclass takes about forty times as long to define."""

from typing import Any, Self, dataclass_transform

import msgspec


@dataclass_transform(frozen_default=True, field_specifiers=(msgspec.field,))
class Value(msgspec.Struct, frozen=True):
    def replace(self, **changes: Any) -> Self:
        return msgspec.structs.replace(self, **changes)
