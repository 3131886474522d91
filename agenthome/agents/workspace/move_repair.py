"""Making a checkout agree with its HEAD again, after a move that failed or was killed.

Each path is judged by itself, since people may have edited, staged and committed since. If HEAD has
the path's new version, that stays. If not, the old one comes back. A file is only replaced if it
holds what the move was writing.
"""

import os
import stat
from enum import Enum, auto
from functools import cached_property

from agenthome.agents.workspace.move_record import Move
from agenthome.errors import RefusedError, short_list
from agenthome.git import layout, objects, refs, runner, stale_locks, status
from agenthome.git.objects import TreeEntry
from agenthome.git.runner import git, nul_joined
from agenthome.project.store.agent_changes import signature
from agenthome.util import files, parallel

# Git flushes neither the index nor a ref by default, and a power cut could leave them empty.
DURABLE = {"core.fsync": "added,reference"}
_BLOCK = 512
"""A full disk or a power cut ends a file at a multiple of this."""


class _Content(Enum):
    NEW = auto()
    STALE = auto()
    """The old version, although HEAD has the new one. A power cut can lose a whole write."""
    CUT = auto()
    """The start of the new version, which ends where no person would end it."""
    DOUBTFUL = auto()
    """Most likely cut, but it could be an edit."""
    EDITED = auto()


class Repair:
    """What is left to do about a move. Finding that out changes nothing."""

    def __init__(self, move: Move) -> None:
        self._move, self._root = move, move.checkout
        self._locks = stale_locks.find(self._root, move.record.ref, move.record.began)
        self._old: dict[str, TreeEntry] = {}
        self._staged: dict[str, TreeEntry] = {}
        self._skipped: set[str] = set()
        """The paths with the skip-worktree flag, as a sparse checkout has."""
        self._landed: set[str] = set()
        """The paths that are to have their new version."""
        self._undone: set[str] = set()
        """Those that are to have their old one. Someone has taken charge of the rest."""
        self._written: dict[str, _Content] = {}
        """The files that are to be replaced."""
        self._edited: list[str] = []
        self._signatures: dict[str, str] = {}
        """Of each file, from before it was judged."""
        if move.entries:
            self._read_old_and_staged()
            self._sort_paths()
            self._find_stale_files()

    @property
    def is_needed(self) -> bool:
        return bool(self._locks) or self._changes_the_checkout()

    def apply(self) -> None:
        """This can itself be killed at any point, and be done again."""
        for lock in self._locks:
            lock.unlink(missing_ok=True)
        if self._changes_the_checkout():
            self._require_no_other_git()
            self._remove_written()
            self._put_back()
            self._write_again()
            self._unstage()
        self._move.flush()
        if self._move.entries:  # Or git's plumbing takes each file that was kept for changed.
            self._update_index("-q", "--refresh", check=False)
        if self._edited:
            self._move.owner.warn(
                f"edited since the update of {self._root} stopped, and left alone: "
                f"{short_list(self._edited)}; look for parts of that update before you commit"
            )

    # Finding out.

    def _read_old_and_staged(self) -> None:
        self._old = objects.entries(self._root, self._move.record.old)
        for row in status.index_entries(self._root):
            # A path in conflict matches neither version.
            self._staged[row.path] = TreeEntry(row.mode, row.id if row.stage == "0" else "")
            if row.tag == "S":
                self._skipped.add(row.path)

    def _sort_paths(self) -> None:
        head, restaged = refs.resolve(self._root, "HEAD"), {}
        committed = objects.entries(self._root, head) if head else {}
        for path, new in self._move.entries.items():
            staged = self._staged.get(path)
            if committed.get(path) == new:
                if staged == new:
                    self._landed.add(path)
            elif staged in (new, self._old.get(path)):
                self._undone.add(path)
            elif staged and staged.id and staged != committed.get(path):
                restaged[path] = staged.id
        # Someone may have staged a half-written file along with everything else.
        staged_as_is = objects.matching_files(self._root, restaged)
        for path, content in self._contents(self._landed | self._undone | staged_as_is).items():
            if content is _Content.EDITED:
                if path in self._undone:
                    self._edited.append(path)
            elif path not in self._landed:
                self._undone.add(path)
                self._written[path] = content
            elif content is not _Content.NEW:
                self._written[path] = content

    def _find_stale_files(self) -> None:
        move = self._move
        for path in filter(move.is_as_before, self._landed):
            if signature(self._root / path) == move.record.kept[path]:
                self._signatures[path] = move.record.kept[path]
                self._written[path] = _Content.STALE

    def _contents(self, paths: set[str]) -> dict[str, _Content]:
        """What each of these files holds, unless that is its old version."""
        root, move = self._root, self._move
        for path in sorted(paths):
            info = files.info_below(root, path)
            if info and not stat.S_ISDIR(info.st_mode) and not move.is_as_before(path):
                self._signatures[path] = signature(root / path)
        new = {path: entry.id for path in self._signatures if (entry := move.entries[path])}
        whole = objects.matching_files(root, new, self._new_attributes)
        others = self._signatures.keys() - whole
        old = {path: self._old[path].id for path in others if path in self._old}
        others -= objects.matching_files(root, old)
        return dict.fromkeys(whole, _Content.NEW) | {p: self._judge(p) for p in sorted(others)}

    def _judge(self, path: str) -> _Content:
        file, new = self._root / path, self._move.entries[path]
        if not new or new.mode == status.SUBMODULE or file.is_symlink() or not file.is_file():
            return _Content.EDITED
        held = file.read_bytes()
        command = ("cat-file", "--filters", f"--path={path}", new.id)
        written = git(self._root, *command, env=self._new_attributes, check=False)
        # The line endings depend on .gitattributes, which may be half-written too.
        start, whole = held.rstrip(b"\0").replace(b"\r", b""), written.raw.replace(b"\r", b"")
        if written.ok and held.replace(b"\r", b"") == whole:
            return _Content.NEW
        if not start:
            return _Content.CUT
        if not written.ok:
            return _Content.DOUBTFUL
        if not whole.startswith(start):
            return _Content.EDITED
        if len(held) % _BLOCK == 0 or held.endswith(b"\0"):
            return _Content.CUT
        # Git writes the index after the files. So a whole file has lost its last lines since.
        if self._staged.get(path) == new and held.endswith(b"\n"):
            return _Content.EDITED
        return _Content.DOUBTFUL

    @cached_property
    def _new_attributes(self) -> runner.Env:
        """Git wrote the files by the new commit's .gitattributes. Older gits ignore this."""
        new = self._move.record.new
        return {"GIT_ATTR_SOURCE": new} if objects.kinds(self._root, [new]) else None

    def _changes_the_checkout(self) -> bool:
        missing = (p for p in self._undone & self._move.record.kept.keys() if self._is_free(p))
        has_files = self._written or any(missing) or self._to_write_again()
        return bool(has_files or self._to_unstage() or self._to_skip())

    def _to_write_again(self) -> list[str]:
        """The missing files that have landed. With no power cut, someone has deleted them."""
        import psutil

        has_restarted = psutil.boot_time() * 1e9 > self._move.record.began
        lost = self._landed if has_restarted else self._landed & self._written.keys()
        return sorted(p for p in lost - self._skipped if self._move.entries[p] and self._is_free(p))

    def _is_free(self, path: str) -> bool:
        """Whether a path is empty, and no file or link stands in for a folder above it."""
        file, *above = (self._root / part for part in files.self_and_parents(path))
        blockers = (f for f in above if os.path.lexists(f) and not files.is_real_folder(f))
        return not os.path.lexists(file) and not any(blockers)

    def _to_unstage(self) -> list[str]:
        return sorted(p for p in self._undone if self._staged.get(p) != self._old.get(p))

    def _to_skip(self) -> list[str]:
        """The paths that lack their skip-worktree flag, or will once they are unstaged."""
        record, tracked = self._move.record, self._undone & self._old.keys()
        left_out = tracked - record.kept.keys() - record.folders.keys() - self._skipped
        flagged = tracked & self._skipped.intersection(self._to_unstage())
        return sorted(flagged.union(filter(self._is_free, left_out)))

    # Doing it.

    def _require_no_other_git(self) -> None:
        lock = (layout.git_dir_of(self._root) or self._root) / "index.lock"
        if not parallel.wait_for(lambda: not lock.exists(), 2):
            message = f"another git may be at work in {self._root}, since {lock} exists"
            hint = "Let it finish, or delete that file if none is. Then run this again."
            raise RefusedError("locked", message, hint)

    def _remove_written(self) -> None:
        root = self._root
        doubtful = {p: root / p for p, held in self._written.items() if held is _Content.DOUBTFUL}
        self._move.set_aside(doubtful, f"taken for half-written in {root}")
        # The other files are judged by .gitattributes, so it goes last.
        for path in sorted(self._written, key=lambda path: path.endswith(".gitattributes")):
            if signature(root / path) != self._signatures[path]:
                self._edited.append(path)
            else:
                (root / path).unlink()

    def _put_back(self) -> None:
        move, root = self._move, self._root
        paths = sorted(self._undone | files.parent_folders(self._undone))
        for path in reversed(paths):
            if path not in move.record.folders and files.info_below(root, path):
                files.remove_if_empty(root / path)
        for path in filter(self._is_free, paths):
            if path in move.record.folders:
                (root / path).mkdir()
                (root / path).chmod(move.record.folders[path])
            elif path in move.record.kept and path in self._undone:
                files.link_or_copy(move.kept(path), root / path)

    def _write_again(self) -> None:
        if paths := self._to_write_again():
            git(self._root, "checkout-index", "-z", "--stdin", stdin=nul_joined(paths), shield=True)

    def _unstage(self) -> None:
        absent = TreeEntry("0", "0" * len(self._move.record.old))
        entries = {path: self._old.get(path, absent) for path in self._to_unstage()}
        if rows := [f"{entry.mode} {entry.id}\t{path}" for path, entry in entries.items()]:
            self._update_index("-z", "--index-info", stdin=nul_joined(rows))
        if left_out := self._to_skip():
            self._update_index("--skip-worktree", "-z", "--stdin", stdin=nul_joined(left_out))

    def _update_index(self, *args: str, stdin: bytes | None = None, check: bool = True) -> None:
        command = ("update-index", *args)
        git(self._root, *command, stdin=stdin, config=DURABLE, check=check, shield=True)
