"""What a host is sent: settings and refs with each call, and files when an agent needs them."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from agenthome.errors import AgenthomeError, FailedError, InputError
from agenthome.git import merged_work, refs, upstream
from agenthome.git.runner import git
from agenthome.hosts.link import protocol
from agenthome.hosts.link.protocol import Attachment, RepoSetup
from agenthome.project import trust
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.site import SHARED
from agenthome.project.store import secrets
from agenthome.sessions.runtimes import registry
from agenthome.util import files
from agenthome.util.value import Value

_FOR_THE_LEAD = ("hosts", "land", "forge", "spares")


class Parcel(Value):
    """A file to write on the host."""

    label: Attachment
    source: Path | bytes


def text(path: str, content: str | bytes) -> Parcel:
    raw = files.as_bytes(content)
    return Parcel(Attachment(path, len(raw)), raw)


def file(path: str, source: Path, link: str | None = None) -> Parcel:
    if link:
        return Parcel(Attachment(path, 0, link=link), b"")
    info = source.stat()
    return Parcel(Attachment(path, info.st_size, info.st_mode & 0o777, info.st_mtime_ns), source)


def from_store(context: Context, paths: Iterable[Path]) -> list[Parcel]:
    """Files that go to the same place in the host's store."""
    return [
        text(f"{protocol.STORE}/{path.relative_to(context.store)}", raw)
        for path in paths
        if (raw := files.read(path)) is not None
    ]


def contents(parcels: Iterable[Parcel]) -> Iterator[bytes]:
    for parcel in parcels:
        if isinstance(parcel.source, bytes):
            yield parcel.source
            continue
        left = parcel.label.size
        with parcel.source.open("rb") as source:
            while chunk := source.read(min(left, 1 << 20)):
                left -= len(chunk)
                yield chunk
        if left:
            message = f"{parcel.source} changed while it was being sent"
            raise FailedError("file_changed", message, "Run the same command again.")


def settings_for_host(context: Context) -> dict[str, Any] | None:
    """None if they cannot be read. The host then keeps the ones that it has."""
    with suppress(InputError):
        merged = context.merged_settings
        own = {key: value for key, value in merged.items() if key not in _FOR_THE_LEAD}
        return own | {"homes_dir": f"../{protocol.HOMES}", "main_branch": context.main_branch}
    return None


def are_trusted(context: Context) -> bool:
    with suppress(InputError):
        return trust.review(context).trusted
    return False


def variables(agent: Agent) -> dict[str, str]:
    """The runtime's variables and `pass_env`, except paths, which mean nothing on the host."""
    with suppress(AgenthomeError):  # A step that needs them fails on the host for the same reason.
        trust.require(agent.context, "pass_env")
        patterns = [
            *registry.get(agent.context, agent.record.runtime).env,
            *agent.context.settings.pass_env,
        ]
        private = (secrets.GIT_TOKEN, "HOME", *os.environ.get("AGENTHOME_SECRETS", "").split())
        return {
            name: value
            for name, value in os.environ.items()
            if any(fnmatchcase(name, pattern) for pattern in patterns)
            and not (name in private or name.startswith("AGENTHOME_") or _is_path(value))
        }
    return {}


def refs_for(agent: Agent, submitted: Iterable[str]) -> dict[str, str]:
    """Main, and the other commits that the agent may be told to use.

    `submitted` are the names of its branches on the remote.
    """
    folders = (merged_work.SUBMITTED, merged_work.MERGED, SHARED)
    wanted = [
        refs.HEADS + agent.context.main_branch,
        *(f"{folder}{agent.id}/" for folder in folders),
    ]
    if remote := upstream.find(agent.context.git_config, agent.context.main_branch):
        wanted += [remote.ref(name) for name in (remote.branch, *submitted)]
    rows = git(agent.repo, "for-each-ref", "--format=%(refname) %(objectname)", *wanted).lines
    return dict(row.split(" ") for row in rows)


def repo_setup(context: Context) -> RepoSetup:
    """Of the lead's git settings, only its name and its ignore rules travel."""
    config = context.git_config
    default = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git/ignore")
    ignore_files = (Path(config.get("core.excludesfile", default)), context.common / "info/exclude")
    rules = (files.read(context.root / path.expanduser()) or b"" for path in ignore_files)
    return RepoSetup(
        config.get("extensions.objectformat", "sha1"),
        config.get("extensions.refstorage", "files"),
        {
            "user.name": config.get("user.name", "agenthome"),
            "user.email": config.get("user.email", "agenthome@agenthome.invalid"),
        },
        os.fsdecode(b"\n".join(rules)),
    )


def _is_path(value: str) -> bool:
    """A key in base64 can start with a slash too."""
    return value.startswith("/") and os.path.exists(value.split(os.pathsep)[0])
