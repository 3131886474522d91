"""The remote branch that main follows. Nothing here uses the network."""

from collections.abc import Mapping
from pathlib import Path

from agenthome.errors import InputError
from agenthome.git import refs
from agenthome.util.value import Value


class Upstream(Value):
    remote: str
    branch: str

    def __str__(self) -> str:
        return f"{self.remote}/{self.branch}"

    def ref(self, branch: str | None = None) -> str:
        """The ref that holds what was last fetched of this branch, or of another on the remote."""
        return f"refs/remotes/{self.remote}/{branch or self.branch}"

    def fetched_tip(self, repo: Path, branch: str | None = None) -> str | None:
        return refs.resolve(repo, self.ref(branch))


def find(config: Mapping[str, str], main: str) -> Upstream | None:
    """If main has no upstream set, this is the branch of the same name on the default remote."""
    remotes = sorted(
        key.removeprefix("remote.").removesuffix(".url")
        for key in config
        if key.startswith("remote.") and key.endswith(".url")
    )
    if not remotes:
        return None
    remote = config.get(f"branch.{main}.remote")
    if remote in remotes:
        return Upstream(remote, config.get(f"branch.{main}.merge", main).removeprefix(refs.HEADS))
    return Upstream("origin" if "origin" in remotes else remotes[0], main)


def for_pushes(config: Mapping[str, str], followed: Upstream, *branches: str) -> Upstream:
    """Where git would push the first of these branches that has a setting, such as to a fork.

    A `pushRemote` that names no remote is a common way to stop pushes of main, and is passed over.
    """
    keys = [*(f"branch.{branch}.pushremote" for branch in branches), "remote.pushdefault"]
    names = (config[key] for key in keys if f"remote.{config.get(key)}.url" in config)
    return followed.replace(remote=next(names, followed.remote))


def with_fork(config: Mapping[str, str], main: str) -> list[Upstream]:
    """The branch that main follows and, in a fork, its counterpart on the other remote."""
    usual = (name for name in ("origin", "upstream") if f"remote.{name}.url" in config)
    found = (find(config, main), *(Upstream(name, main) for name in usual))
    return list(dict.fromkeys(filter(None, found)))


def require(config: Mapping[str, str], main: str) -> Upstream:
    if found := find(config, main):
        return found
    hint = "Add one with `git remote add origin URL`. Without a remote, use `agenthome land`."
    raise InputError("unknown_remote", "this repo has no remote", hint)
