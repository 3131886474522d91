"""Removing values that have become secrets from the logs and records that already hold them.

Files are overwritten in place, and keep their size. So a process that is appending to one, a reader
that knows its place in one, and a writer that replaces one all lose nothing, and need no lock.
"""

import errno
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, BinaryIO

from agenthome.project.store import records, secrets
from agenthome.util import files

_LOGS = (
    *("events.jsonl", "state/*/*.json", "state/*/*/*.json", "state/*/logs/*.log"),
    *("reports/*/*.json", "reports/*/*.log", "reports/**/*.md"),
    *("last-run.json", "main-checks.json"),
)
_TASKS = ("tasks/*.json", "task-lists.json", "archives/*/*home.tar")
# The rest of a home is the agent's own work.
_IN_HOME = ("TASK.md", "messages/*.md", "scratch/TASK-*.md", "reports/verdict-*.md")
# A record's other keys hold names, ids and states, which a short secret may happen to match.
_TEXT_KEYS = {
    *("changed", "checks", "command", "detail", "failure", "goal", "interruption", "message"),
    *("note", "problem", "quoted", "reason", "review_goal", "tail", "text", "title"),
    *("denied", "error_line", "failures", "flaky", "place", "tests", "uncommitted", "warnings"),
}
_STAMP = "secrets-changed"
# Such as "postgres", "5432" or "us-east-1". In a task, it most likely does not mean the secret.
_PLAIN_WORD = re.compile(r"(?=.{,11}$)(?:(?:[A-Z]?[a-z]+|[A-Z]+|[0-9]+)(?:[-_. ]|$))+")

Values = Mapping[str, str]


def team(store: Path, values: Values) -> None:
    """Remove values from the team's files. All that is written from here on must mask them."""
    files.write(store / _STAMP, files.random_hex())
    _scrub(store, values)


def stamp(store: Path) -> bytes:
    """Changes whenever a secret is set."""
    return files.read(store / _STAMP) or b""


@contextmanager
def afterwards(store: Path) -> Iterator[None]:
    """Scrub again if a secret is set meanwhile: the work may have read it, and write it later."""
    before = stamp(store)
    try:
        yield
    finally:
        with suppress(OSError):  # A sandbox cannot write these files.
            if stamp(store) != before:
                _scrub(store, secrets.of_team(store))


def new_keys(store: Path, env: Values) -> None:
    """Remove each key in these variables, the first time that the team is given it."""
    import hashlib

    for name, value in secrets.in_environment(env).items():
        # This is too little of the digest to confirm a guess at the key.
        done = store / "scrubbed" / hashlib.sha256(os.fsencode(value)).hexdigest()[:6]
        if not done.exists():
            with suppress(OSError):  # The next start tries again.
                _scrub(store, {name: value})
                files.write(done, "")


def texts(store: Path) -> list[str]:
    """All the text that `team` would search."""
    found: list[str] = []
    for path, _ in _paths(store):
        with suppress(FileNotFoundError), path.open("rb") as file:
            for _, raw in _pieces(path, file):
                if (record := _record(path, raw)) is None:
                    found.append(_decoded(raw))
                else:
                    _map_texts(record, lambda text, key: found.append(text))
    return found


def _scrub(store: Path, values: Values) -> None:
    """A file that cannot be changed does not keep the value in the others."""
    errors = []
    telling = {name: value for name, value in values.items() if not _PLAIN_WORD.fullmatch(value)}
    for path, is_log in _paths(store) if values else ():
        try:
            with suppress(FileNotFoundError):
                _scrub_file(path, values if is_log else telling)
        except OSError as error:
            errors.append(error)
    if errors:
        raise errors[0]


def _paths(store: Path) -> Iterator[tuple[Path, bool]]:
    """Each file, and whether it is a log. An agent can write some, so no link is followed."""
    homes = [(record.home, _IN_HOME) for record in records.readable(store)]
    for root, patterns in [(store, _LOGS), (store, _TASKS), *homes]:
        real_root = root.resolve()
        for path in (path for pattern in patterns for path in real_root.glob(pattern)):
            if path.is_file() and path.resolve() == path:
                yield path, patterns is _LOGS


def _scrub_file(path: Path, values: Values) -> None:
    finder = secrets.Finder(values)
    # A file that cannot be written is a failure only if it holds a value.
    with path.open("r+b" if os.access(path, os.W_OK) else "rb") as file:
        for start, raw in _pieces(path, file):
            edits = list(_edits(raw, _record(path, raw), finder))
            if edits and not file.writable():
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
            for offset, content in edits:
                os.pwrite(file.fileno(), content, start + offset)
            if edits and path.suffix == ".json":  # A run watches the folders' times.
                os.utime(path.parent)


def _pieces(path: Path, file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """Each record or text in a file, with its position."""
    import tarfile

    if path.suffix == ".jsonl":
        position = 0
        for line in file:
            yield position, line.removesuffix(b"\n")
            position += len(line)
    elif path.suffix == ".tar":  # It is not compressed, and has no checksum of a member's content.
        with suppress(tarfile.TarError), tarfile.open(fileobj=file, mode="r:") as tar:
            for member in (member for member in tar if member.isreg() and not member.issparse()):
                if any(fnmatchcase(member.name, f"home/{pattern}") for pattern in _IN_HOME):
                    start = member.offset_data
                    yield start, os.pread(file.fileno(), member.size, start)
    else:
        yield 0, file.read()


def _record(path: Path, raw: bytes) -> dict[str, Any] | None:
    """None for text, which includes a damaged record."""
    with suppress(ValueError, RecursionError):
        if path.suffix in (".json", ".jsonl") and isinstance(record := json.loads(raw), dict):
            return record
    return None


def _edits_of_text(raw: bytes, finder: secrets.Finder) -> Iterator[tuple[int, bytes]]:
    text, offset, done = _decoded(raw), 0, 0
    for start, end, name in finder.spans(text):
        offset += len(files.as_bytes(text[done:start]))
        size, label = len(files.as_bytes(text[start:end])), files.as_bytes(f"[{name}]")
        yield offset, (label if len(label) <= size else b"[**]").ljust(size)
        offset, done = offset + size, end


def _edits(raw: bytes, record: object, finder: secrets.Finder) -> Iterator[tuple[int, bytes]]:
    """What to write at which offset. A record is packed, to make room for a secret's name."""

    def by_name(text: str, key: str) -> str:
        if key == "checks":  # It is still to be run. For an agent that lacks the secret, it fails.
            return finder.replace(text, lambda name: f"${{{secrets.key_in(name)}?}}")
        return finder.replace(text, lambda name: f"[{name}]")

    def briefly(text: str, key: str) -> str:
        return finder.replace(text, lambda name: "[**]")

    for mask in () if record is None else (by_name, briefly):
        if (masked := _map_texts(record, mask)) == record:
            return
        if len(content := json.dumps(masked, separators=(",", ":")).encode()) <= len(raw):
            yield 0, content.ljust(len(raw))
            return
    # This is text, or a record that an agent wrote with no escapes or spaces.
    yield from _edits_of_text(raw, finder)


def _map_texts(data: Any, change: Callable[[str, str], object], key: str = "") -> Any:
    if isinstance(data, dict):
        return {name: _map_texts(item, change, name) for name, item in data.items()}
    if isinstance(data, list):
        return [_map_texts(item, change, key) for item in data]
    return change(data, key) if isinstance(data, str) and key in _TEXT_KEYS else data


def _decoded(raw: bytes) -> str:
    return raw.decode(errors="surrogateescape")
