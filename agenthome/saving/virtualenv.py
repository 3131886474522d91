"""What in a virtualenv is not as its installer left it. Each package's RECORD has checksums."""

import base64
import csv
import hashlib
import os
import re
import stat
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from agenthome.util import files

_REWRITTEN_BY_TOOLS = re.compile(
    r"lib64|\.gitignore|\.lock|CACHEDIR\.TAG|(.*/)?__pycache__/[^/]+\.pyc"
)
_MADE_BY_TOX = re.compile(r"\.tox-info\.json|file\.lock|(log|dist|\.meta)/.*")
_ACTIVATION_SCRIPT = re.compile(r"bin/(de)?activate(_this)?(\.\w+)?", re.IGNORECASE)
_MADE_WITH_IT = re.compile(
    r"pyvenv\.cfg|bin/((python|pypy|pydoc)[\d.]*t?(\.bat)?|\U0001d70bthon)"
    r"|lib/[^/]+/site-packages/(_virtualenv\.(py|pth)|[^/]+\.virtualenv)"
)
_RECORD = re.compile(r"lib[^/]*/[^/]+/site-packages/[^/]+\.dist-info/RECORD")
_TIME_TO_WRITE_SCRIPTS = 5 * 10**8


def changes(venv: Path, entries: Mapping[str, os.stat_result]) -> list[str]:
    """The paths that hold work. A folder stands for what was deleted from it.

    Every file is checked, since `python -m venv .` can turn a folder of work into a virtualenv.
    """
    found = {path: info for path, info in entries.items() if not stat.S_ISDIR(info.st_mode)}
    records = {path: found[path].st_mtime_ns for path in found if _RECORD.fullmatch(path)}
    created_by = _end_of_creation(found, records)
    listed = defaultdict(list)  # Two packages may bring the same file.
    for record, recorded_at in records.items():
        # Installers write this after the package's files, and nobody has a reason to edit it.
        installer = found.get(f"{os.path.dirname(record)}/INSTALLER")
        installed_at = min(installer.st_mtime_ns, recorded_at) if installer else 0
        for path, checksum in _rows(venv, record):
            untouched_until = installed_at - 1 if checksum else max(recorded_at, created_by)
            listed[path].append((checksum, untouched_until))

    def is_work(path: str) -> bool:
        if _REWRITTEN_BY_TOOLS.fullmatch(path) or path in records:
            return False
        if ".tox-info.json" in found and _MADE_BY_TOX.fullmatch(path):
            return False
        changed_at = max(found[path].st_ctime_ns, found[path].st_mtime_ns)
        if path in listed:
            return not any(
                changed_at <= untouched_until or _has_checksum(f"{venv}/{path}", checksum)
                for checksum, untouched_until in listed[path]
            )
        if _ACTIVATION_SCRIPT.fullmatch(path) or _MADE_WITH_IT.fullmatch(path):
            return changed_at > created_by
        return True

    deleted = [
        path
        for path in listed
        if path not in entries and not path.endswith((".pyc", "/__pycache__"))
    ]
    emptied = {
        next((above for above in files.self_and_parents(path) if above in entries), "")
        for path in deleted
        if not os.path.lexists(venv / path)  # It may be in a repo, or reached through a link.
    }
    return [*filter(is_work, found), *emptied]


def _end_of_creation(found: Mapping[str, os.stat_result], records: Mapping[str, int]) -> int:
    """The activation scripts are written together, last of all, and before the next install."""
    scripts = [path for path in found if _ACTIVATION_SCRIPT.fullmatch(path)] or ["pyvenv.cfg"]
    first = min((found[path].st_mtime_ns for path in scripts if path in found), default=0)
    return min([first + _TIME_TO_WRITE_SCRIPTS, *(at for at in records.values() if at > first)])


def _rows(venv: Path, record: str) -> Iterator[tuple[str, str]]:
    site_packages = os.path.dirname(os.path.dirname(record))
    with suppress(OSError, csv.Error), (venv / record).open(errors="surrogateescape") as rows:
        for name, *rest in filter(None, csv.reader(rows)):
            # Poetry gives a project's own files by their full paths.
            full = os.path.normpath(os.path.join(venv, site_packages, name))
            yield full.removeprefix(f"{venv}/"), "".join(rest[:1])


def _has_checksum(path: str, checksum: str) -> bool:
    algorithm, _, expected = checksum.partition("=")
    with suppress(OSError, ValueError, TypeError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                digest = hashlib.file_digest(file, algorithm).digest()
            encoded = base64.urlsafe_b64encode(digest).decode().rstrip("=")
            return expected.rstrip("=") in (encoded, digest.hex())
    return False
