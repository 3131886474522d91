"""Plain tar files, so that saved work can be read with no agenthome at all."""

import io
import os
import shutil
import stat
import tarfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import IO

from agenthome.errors import FailedError
from agenthome.provision.survey import Survey
from agenthome.store import files

_TYPES = {
    stat.S_IFREG: tarfile.REGTYPE,
    stat.S_IFDIR: tarfile.DIRTYPE,
    stat.S_IFLNK: tarfile.SYMTYPE,
    stat.S_IFIFO: tarfile.FIFOTYPE,
}
_CHUNK = 1 << 20


def write(path: Path, parts: Mapping[str, Survey], notes: Mapping[str, bytes]) -> None:
    """Save each survey under its prefix, and compare it with the disk before it takes its name."""
    sources = {
        f"{prefix}/{name}": (survey.root / name, info)
        for prefix, survey in parts.items()
        for name, info in survey.entries
    }
    with files.publishing(path, 0o600, durable=True) as file:
        with tarfile.open(fileobj=file, mode="w", format=tarfile.PAX_FORMAT) as tar:
            for name, content in notes.items():
                note = tarfile.TarInfo(name)
                note.size = len(content)
                tar.addfile(note, io.BytesIO(content))
            for name, (source, info) in sources.items():
                _add(tar, name, source, info)
        file.flush()
        file.seek(0)
        with tarfile.open(fileobj=file, mode="r:") as tar:
            _verify(tar, {name: source for name, (source, _) in sources.items()})


def note(path: Path, name: str) -> bytes:
    with _reading(path) as tar:
        member = next(member for member in tar if member.name == name)
        return _content(tar, member).read()


def unpack(path: Path, prefix: str, root: Path) -> None:
    """Put one part back, over whatever is there."""
    folders = []
    with _reading(path) as tar:
        for member in (member for member in tar if member.name.startswith(f"{prefix}/")):
            target = root / member.name.removeprefix(f"{prefix}/")
            if member.isdir():
                _make_folder(target)
                folders.append((target, member))
            else:
                _extract(tar, member, target)
    for target, member in reversed(folders):  # Last, since a folder may be read-only.
        _set_details(target, member)


def _add(tar: tarfile.TarFile, name: str, source: Path, info: os.stat_result) -> None:
    member = tarfile.TarInfo(name)
    member.type, member.mode = _TYPES[stat.S_IFMT(info.st_mode)], stat.S_IMODE(info.st_mode)
    member.uid, member.gid = info.st_uid, info.st_gid
    member.pax_headers = {"mtime": f"{Decimal(info.st_mtime_ns).scaleb(-9):f}"}
    member.linkname = os.readlink(source) if member.issym() else ""
    if member.isreg():
        member.size = info.st_size
        with source.open("rb") as content:
            tar.addfile(member, content)
    else:
        tar.addfile(member)


def _verify(tar: tarfile.TarFile, sources: dict[str, Path]) -> None:
    for member in tar:
        if (source := sources.get(member.name)) and _is_same(tar, member, source):
            del sources[member.name]
    for source in sources.values():
        hint = "Stop whatever is writing to it, then run the same command again."
        raise FailedError("save_failed", f"{source} changed while it was being saved", hint)


def _is_same(tar: tarfile.TarFile, member: tarfile.TarInfo, source: Path) -> bool:
    if not member.isreg():
        return member.linkname == (files.link_target(source) or "")
    saved = _content(tar, member)
    with source.open("rb") as original:
        while (chunk := original.read(_CHUNK)) == saved.read(_CHUNK):
            if not chunk:
                return True
    return False


def _make_folder(target: Path) -> None:
    if not files.is_real_folder(target):
        target.unlink(missing_ok=True)
        target.mkdir()
    target.chmod(0o700)


def _extract(tar: tarfile.TarFile, member: tarfile.TarInfo, target: Path) -> None:
    if files.is_real_folder(target):
        target.rmdir()
    if member.issym():
        files.link(target, member.linkname)
    elif member.isfifo():
        target.unlink(missing_ok=True)
        os.mkfifo(target)
    else:
        with files.publishing(target, 0o600) as file:
            shutil.copyfileobj(_content(tar, member), file)
    _set_details(target, member)


def _set_details(target: Path, member: tarfile.TarInfo) -> None:
    if not member.issym():
        target.chmod(member.mode)
    modified = int(Decimal(member.pax_headers["mtime"]).scaleb(9))
    os.utime(target, ns=(modified, modified), follow_symlinks=False)


def _content(tar: tarfile.TarFile, member: tarfile.TarInfo) -> IO[bytes]:
    content = tar.extractfile(member)
    assert content is not None
    return content


@contextmanager
def _reading(path: Path) -> Iterator[tarfile.TarFile]:
    try:
        with tarfile.open(path, mode="r:") as tar:
            yield tar
    except tarfile.TarError as error:
        hint = "Take out what can be read with `tar -xf`."
        raise FailedError("damaged_archive", f"{path} is damaged: {error}", hint) from error
