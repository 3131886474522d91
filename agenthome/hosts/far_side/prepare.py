"""Making the host's copy of the repo, and bringing it up to date before a call.

Its checkout has no tracked files. It is given only the settings, and the included files.
"""

import os
import sys
from collections.abc import Collection, Sequence
from contextlib import suppress

from agenthome.errors import FailedError, RefusedError
from agenthome.git import gitconfig, layout, objects, refs
from agenthome.git.runner import git
from agenthome.hosts.link.protocol import Attachment, HostRequest, RepoSetup
from agenthome.project import trust
from agenthome.project.config import settings
from agenthome.project.context import Context
from agenthome.project.store import locks
from agenthome.project.store.stored import Stored
from agenthome.sessions.confinement.policy import ONE_AGENTS_MACHINE
from agenthome.util import files

_NO_BRANCH = "agenthome/no-checkout"


# What the lead has put in the checkout. Agents may keep files there, so only these go.
_SENT = Stored("sent-files.json", list[str], field="names")


def repo_and_refs(context: Context, request: HostRequest) -> tuple[str, ...]:
    """Returns the refs whose commits the lead must send first."""
    if request.repo:
        _create(context, request.repo)
    if not layout.is_git_dir(context.common):
        raise RefusedError("workspace_missing", "the team's repo is not there", "")
    if request.is_one_agents and not ONE_AGENTS_MACHINE.load(context.store):
        ONE_AGENTS_MACHINE.save(context.store, True)
    if request.settings is not None:
        if files.read(context.root / settings.FILE) != files.as_bytes(request.settings):
            files.write(context.root / settings.FILE, request.settings, 0o600)
        if request.trusted and not trust.review(context.reread()).trusted:
            trust.approve(context.reread(), None)
    return _move_refs(context, request.refs) if request.refs else ()


def receive(context: Context, attachments: Sequence[Attachment]) -> None:
    repo = context.common.parent
    paths = [repo.parent / attachment.path for attachment in attachments]
    in_checkout = (path for path in paths if not path.is_relative_to(context.store))
    # They are listed first, so that a cut link leaves none that is not.
    if names := {str(path.relative_to(repo)) for path in in_checkout}:
        with _locked(context):
            _SENT.save(context.store, sorted(_sent_names(context) | names))
    for attachment, path in zip(attachments, paths, strict=True):
        if attachment.link:
            files.link(path, attachment.link)
            continue
        with files.atomic_write(path, 0o600) as file:
            file.write(attachment.content)
            left = attachment.size
            while chunk := sys.stdin.buffer.read(min(left, 1 << 20)):
                left -= file.write(chunk)
            if left:
                raise FailedError("link_lost", f"{path} did not arrive whole", "Run this again.")
            file.flush()
            os.fchmod(file.fileno(), attachment.mode)
            if attachment.mtime_ns:
                os.utime(file.fileno(), ns=(attachment.mtime_ns, attachment.mtime_ns))


def remove_sent_files(context: Context, kept: Collection[str]) -> None:
    with _locked(context):
        names = _sent_names(context)
        for name in names.difference(kept):
            # Unlinking a folder would fail, and on macOS as if we lacked permission.
            if not files.is_real_folder(context.root / name):
                with suppress(FileNotFoundError, NotADirectoryError):
                    (context.root / name).unlink()
        _SENT.save(context.store, sorted(names.intersection(kept)))


def _sent_names(context: Context) -> set[str]:
    return set(_SENT.load(context.store) or ())


def _locked(context: Context) -> locks.Held:
    return locks.held(context, "sent-files", "listing the included files", 60)


def _create(context: Context, setup: RepoSetup) -> None:
    repo = context.common.parent
    repo.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with locks.held(context, "repo", "making the repo", 60):
        options = (f"--initial-branch={_NO_BRANCH}", f"--object-format={setup.object_format}")
        if not layout.is_git_dir(context.common):
            env = {"GIT_DEFAULT_REF_FORMAT": setup.ref_format}
            git(repo, "init", "--quiet", "--template=", *options, env=env)
        current = dict(gitconfig.entries(repo, "--local"))
        if current.get("extensions.refstorage", "files") != setup.ref_format:
            why = f"the host's git cannot make a repo with {setup.ref_format} refs, as yours has"
            raise FailedError("host_not_ready", why, "Install git 2.45 or newer there.")
        for key, value in {**setup.config, "receive.shallowupdate": "true"}.items():
            if current.get(key) != value:
                gitconfig.edit(repo, "--", key, value)
        files.write(context.common / "info/exclude", setup.excludes)
        files.write(repo / ".gitignore", "*\n")  # Only ignored files are copied to a worktree.


def _move_refs(context: Context, wanted: dict[str, str]) -> tuple[str, ...]:
    """A ref that is wanted with no commit is deleted."""
    current = refs.listing(context.repo, *wanted)
    for ref, commit in current.items():
        if wanted.get(ref) == "":
            refs.delete(context.repo, ref, commit)
    outdated = {ref: to for ref, to in wanted.items() if to and current.get(ref) != to}
    present = objects.kinds(context.common, outdated.values()) if outdated else {}
    for ref, commit in outdated.items():
        if commit in present:
            refs.move(context.repo, ref, commit, None, "agenthome: from the lead")
    return tuple(ref for ref, commit in outdated.items() if commit not in present)
