"""`Stored`: one kind of JSON file that agenthome writes for itself."""

import json
from pathlib import Path
from typing import Any, Generic, TypeVar

from agenthome.errors import InputError
from agenthome.project.config import schema
from agenthome.util import files

T = TypeVar("T")

DELETE_IT = "Delete it, then try again."


class Stored(Generic[T]):
    """The files called `name` below some folder. A `{}` in the name stands for a key.

    `repair` is the hint for a damaged file. With None, a damaged file counts as missing.
    A `shape` that is not a `Value`, such as a list of names, is stored under the key `field`.
    `format` goes up when the shape changes, and `migrate.py` then converts the older files. Those
    from the format `reads_from` on need no conversion, since they fit the present shape.
    """

    def __init__(
        self,
        name: str,
        shape: type[T],
        repair: str | None = DELETE_IT,
        *,
        field: str | None = None,
        format: int = 1,
        reads_from: int | None = None,
        mode: int = 0o666,
    ) -> None:
        self._name, self._shape, self._repair, self._field = name, shape, repair, field
        self._format, self._reads_from, self._mode = format, reads_from or format, mode

    def path(self, folder: Path, key: str = "") -> Path:
        return folder / self._name.format(key)

    def load(self, folder: Path, key: str = "") -> T | None:
        return self.read(self.path(folder, key))

    def load_all(self, folder: Path, pattern: str = "*") -> list[T]:
        loaded = map(self.read, sorted(folder.glob(self._name.format(pattern))))
        return [value for value in loaded if value is not None]

    def save(self, folder: Path, value: T, key: str = "", *, durable: bool = False) -> None:
        text = json.dumps(self.encode(value), indent=1) + "\n"
        files.write(self.path(folder, key), text, self._mode, durable=durable)

    def delete(self, folder: Path, key: str = "") -> None:
        self.path(folder, key).unlink(missing_ok=True)

    def read(self, path: Path) -> T | None:
        if self._repair is None and not path.is_file():  # An agent may have put a pipe there.
            return None
        raw = files.read(path)
        try:
            return None if raw is None else self.decode(raw, path)
        except InputError:
            if self._repair is None:
                return None
            raise

    def encode(self, value: T) -> dict[str, Any]:
        data = schema.to_json_data({self._field: value} if self._field else value)
        return {"format": self._format, **data}

    def decode(self, raw: bytes, path: Path) -> T:
        try:
            data = json.loads(raw)
            if self._reads_from <= data["format"] <= self._format:
                return schema.convert(data[self._field] if self._field else data, self._shape, path)
        except (ValueError, TypeError, KeyError, RecursionError, InputError) as error:
            raise InputError("damaged_record", f"{path} is damaged", self._repair or "") from error
        if data["format"] < self._format:
            hint = "Run `agenthome doctor` outside any sandbox, which converts it."
            raise InputError("older_format", f"{path} is from an earlier release", hint)
        known = f"this agenthome reads up to {self._format}"
        message = f"{path} has format {data['format']}, and {known}"
        raise InputError("newer_format", message, "Upgrade agenthome.")
