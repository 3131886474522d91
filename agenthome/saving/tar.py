"""Plain tar files, so that saved work can be read without agenthome."""

import errno
import io
import os
import stat
import tarfile
from collections.abc import Callable, Iterator, Mapping, Set
from contextlib import contextmanager
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import IO, TYPE_CHECKING, cast

from agenthome.errors import FailedError
from agenthome.util import files, sparse_files
from agenthome.util.sparse_files import Extent

if TYPE_CHECKING:
    from agenthome.saving.scan import Scan

_TYPES = {
    stat.S_IFREG: tarfile.REGTYPE,
    stat.S_IFDIR: tarfile.DIRTYPE,
    stat.S_IFLNK: tarfile.SYMTYPE,
    stat.S_IFIFO: tarfile.FIFOTYPE,
}


def write(path: Path, parts: Mapping[str, "Scan"], extra_files: Mapping[str, bytes]) -> None:
    """Write each scan's files under its prefix, and each of `extra_files` at the top.

    The tar is compared with the files on disk before it is renamed to `path`.
    """
    with files.atomic_write(path, 0o600, durable=True) as file:
        with tarfile.open(fileobj=file, mode="w", format=tarfile.PAX_FORMAT) as tar:
            for name, content in extra_files.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
            for name, source, info in _sources(parts):
                with _fail_if_changed(source):
                    _add(tar, name, source, info)
                _forget_members(tar)
        file.flush()
        file.seek(0)
        with tarfile.open(fileobj=file, mode="r:") as tar:
            _verify(tar, islice(_members(tar), len(extra_files), None), parts)


def write_files(path: Path, sources: Mapping[str, Path]) -> None:
    """Write these files under these names. For speed, the tar is not flushed or read again."""
    with (
        files.atomic_write(path, 0o600) as file,
        tarfile.open(fileobj=file, mode="w", format=tarfile.PAX_FORMAT) as tar,
    ):
        for name, source in sources.items():
            with _fail_if_changed(source):
                _add(tar, name, source, source.lstat())
            _forget_members(tar)


def missing_from(path: Path, names: Set[str]) -> Set[str]:
    """Those of the names that a tar lacks. One that is cut short inside a member is damaged."""
    with _reading(path) as tar:
        return names - {member.name for member in _members(tar)}


def unpack_files(path: Path, names: Set[str], place_for: Callable[[str], Path]) -> None:
    """Extract some of what `write_files` wrote. Each gets the present time, so builds notice it."""
    with _reading(path) as tar:
        for member in (member for member in _members(tar) if member.name in names):
            target = place_for(member.name)
            if member.isdir():
                _make_folder(target)
                target.chmod(member.mode)
            else:
                _extract(tar, member, target)
                os.utime(target, follow_symlinks=False)


def check(path: Path) -> None:
    """Read through a tar from another machine. Refuse one that could write outside its folder."""
    folders = {"", "worktree", "git", "home"}
    with _reading(path) as tar:
        for member in _members(tar):
            parent, _, name = member.name.rpartition("/")
            is_inside = parent in folders and name not in ("", ".", "..")
            if not is_inside or member.type not in _TYPES.values():
                raise tarfile.TarError(f"it has the entry {member.name!r}")
            (folders.add if member.isdir() else folders.discard)(member.name)


def read_member(path: Path, name: str) -> bytes:
    with _reading(path) as tar:
        member = next(member for member in _members(tar) if member.name == name)
        return _content(tar, member).read()


def regular_files(path: Path, prefix: str) -> Iterator[tuple[str, str, IO[bytes]]]:
    """Each file under `prefix`: its path, its `agent_changes.signature`, and its content."""
    with _reading(path) as tar:
        for member in _members(tar):
            if member.isreg() and member.name.startswith(f"{prefix}/"):
                signature = f"{stat.S_IFREG | member.mode:o} {member.size} {_mtime_ns(member)}"
                yield member.name.removeprefix(f"{prefix}/"), signature, _content(tar, member)


def links(path: Path, prefix: str) -> list[str]:
    with _reading(path) as tar:
        names = [member.name for member in _members(tar) if member.issym()]
    return [name.removeprefix(f"{prefix}/") for name in names if name.startswith(f"{prefix}/")]


def unpack(path: Path, prefix: str, root: Path, only: Set[str] | None = None) -> None:
    """Extract the members under `prefix` into `root`, overwriting whatever is there.

    `only` limits that to some paths, and what is below them.
    """
    folders = []
    with _reading(path) as tar:
        for member in (member for member in _members(tar) if member.name.startswith(f"{prefix}/")):
            name = member.name.removeprefix(f"{prefix}/")
            if only is not None and only.isdisjoint(files.self_and_parents(name)):
                continue
            target = root / name
            if member.isdir():
                _make_folder(target)
                folders.append((target, member))
            else:
                _extract(tar, member, target)
    for target, member in reversed(folders):  # Last, since a folder may be read-only.
        _set_mode_and_mtime(target, member)


def _add(tar: tarfile.TarFile, name: str, source: Path, info: os.stat_result) -> None:
    member = tarfile.TarInfo(name)
    member.type, member.mode = _TYPES[stat.S_IFMT(info.st_mode)], stat.S_IMODE(info.st_mode)
    member.uid, member.gid = info.st_uid, info.st_gid
    member.pax_headers = {"mtime": f"{Decimal(info.st_mtime_ns).scaleb(-9):f}"}
    member.linkname = os.readlink(source) if member.issym() else ""
    if not member.isreg():
        tar.addfile(member)
        return
    member.size = info.st_size
    with source.open("rb") as content:
        parts = sparse_files.extents(content)
        if sum(length for _, length in parts) < member.size:
            _add_sparse(tar, member, content, parts)
        else:
            tar.addfile(member, content)


def _add_sparse(
    tar: tarfile.TarFile, member: tarfile.TarInfo, content: IO[bytes], parts: list[Extent]
) -> None:
    """Write GNU tar's sparse format 1.0, which `tarfile` can read but not write.

    The member's data is a table of the parts, padded to a whole block, and then the parts.
    """
    numbers = (len(parts) + 1, *chain.from_iterable(parts), member.size, 0)
    table = "".join(f"{number}\n" for number in numbers).encode()
    table += bytes(-len(table) % tarfile.BLOCKSIZE)
    size = len(table) + sum(length for _, length in parts)
    # A size over 8 GiB would get a PAX header, which `tarfile` mistakes for the file's real size.
    fields = {"major": "1", "minor": "0", "name": member.name, "realsize": str(member.size)}
    member.pax_headers = {**member.pax_headers, **{f"GNU.sparse.{k}": v for k, v in fields.items()}}
    member.name, member.size = "GNUSparseFile.0/data", 0
    headers = member.tobuf(tarfile.PAX_FORMAT)[: -tarfile.BLOCKSIZE]
    member.size = size
    blocks = chain(
        [headers, _posix_header(member), table],
        (data for _, data in sparse_files.chunks(content, parts)),
    )
    assert tar.fileobj is not None
    for block in chain(blocks, [bytes(-size % tarfile.BLOCKSIZE)]):
        tar.fileobj.write(block)
        tar.offset += len(block)


def _posix_header(member: tarfile.TarInfo) -> bytes:
    """A POSIX header, which GNU tar needs here, with GNU's binary form for a size over 8 GiB."""
    header = bytearray(member.tobuf(tarfile.GNU_FORMAT))
    header[257:265], header[148:156] = b"ustar\x0000", b" " * 8
    header[148:155] = b"%06o\0" % sum(header)
    return bytes(header)


def _verify(
    tar: tarfile.TarFile, members: Iterator[tarfile.TarInfo], parts: Mapping[str, "Scan"]
) -> None:
    for name, source, _ in _sources(parts):
        member = next(members, None)
        with _fail_if_changed(source):
            if not (member and member.name == name and _is_same(tar, member, source)):
                raise _changed_error(source)


def _sources(parts: Mapping[str, "Scan"]) -> Iterator[tuple[str, Path, os.stat_result]]:
    """Each file to save: its name in the tar, its path, and its details when it was scanned."""
    for prefix, scan in parts.items():
        for name, info in scan.entries:
            yield f"{prefix}/{name}", scan.root / name, info


def _members(tar: tarfile.TarFile) -> Iterator[tarfile.TarInfo]:
    while member := tar.next():
        yield member
        _forget_members(tar)


def _forget_members(tar: tarfile.TarFile) -> None:
    """`tarfile` keeps every header that it has seen, at about a kilobyte each."""
    tar.members.clear()  # type: ignore[attr-defined]


@contextmanager
def _fail_if_changed(source: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # For a file that has shrunk, `tarfile` raises an OSError with no errno.
        if error.errno in (errno.ENOENT, None):
            raise _changed_error(source) from error
        raise


def _changed_error(source: Path) -> FailedError:
    hint = "Stop whatever is writing to it, then run the same command again."
    return FailedError("save_failed", f"{source} changed while it was being saved", hint)


def _is_same(tar: tarfile.TarFile, member: tarfile.TarInfo, source: Path) -> bool:
    if not member.isreg():
        return member.linkname == (files.link_target(source) or "")
    with source.open("rb") as original:
        # Compare only the ranges where either file has data. The rest is zeros in both.
        parts = sorted({*_extents(member), *sparse_files.extents(original)})
        pairs = zip(
            sparse_files.chunks(original, parts),
            sparse_files.chunks(_content(tar, member), parts),
            strict=True,
        )
        return os.fstat(original.fileno()).st_size == member.size and all(a == b for a, b in pairs)


def _extents(member: tarfile.TarInfo) -> list[Extent]:
    return cast(list[Extent] | None, member.sparse) or [(0, member.size)]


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
        with files.atomic_write(target, 0o600) as file:
            sparse_files.copy(_content(tar, member), file, _extents(member), member.size)
    _set_mode_and_mtime(target, member)


def _set_mode_and_mtime(target: Path, member: tarfile.TarInfo) -> None:
    if not member.issym():
        target.chmod(member.mode)
    modified = _mtime_ns(member)
    os.utime(target, ns=(modified, modified), follow_symlinks=False)


def _mtime_ns(member: tarfile.TarInfo) -> int:
    return int(Decimal(member.pax_headers["mtime"]).scaleb(9))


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
        hint = "Extract what can still be read with `tar -xf`."
        raise FailedError("damaged_archive", f"{path} is damaged: {error}", hint) from error
