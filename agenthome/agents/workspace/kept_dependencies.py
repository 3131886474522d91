"""The dependencies that one landing check installed, kept for the next.

They stay in that check's folder, and the next check uses the same folder, because a virtualenv
works only at the path where it was made. The caller holds the land lock.
"""

import hashlib
import os
import shutil
import stat
from collections.abc import Sequence
from pathlib import Path

import platformdirs

from agenthome.agents.workspace import setup
from agenthome.git.runner import git
from agenthome.project import locate
from agenthome.project.context import Context
from agenthome.project.store.stored import Stored
from agenthome.project.toolchains import installs
from agenthome.sessions.process import environment, project_hooks
from agenthome.util import commands, files, path_patterns, trash
from agenthome.util.value import Value

FOLDER = "kept"

# What package managers leave in a project. `.husky/_` holds hooks that husky installs.
_DEPENDENCIES = (
    *("**/node_modules", "**/.venv", "**/*.egg-info"),
    *("**/.yarn", "**/.yarn/*", "**/.pnp.*", "**/.husky/_"),
)
# These differ from one terminal to the next, and no installer reads them.
_SESSION_VARIABLES = ("TERM", "COLORTERM", "SSH_AUTH_SOCK", "XDG_SESSION")


class Kept(Value):
    home: Path
    digest: str
    """Of everything that decides what `setup` installs."""
    paths: tuple[str, ...]
    contents: str = ""
    """A digest of the signatures of the files."""


class PlannedInstall(Value):
    """What a `setup` that only installs from lock files is about to do."""

    digest: str
    inputs: tuple[str, ...]
    products: frozenset[str]
    before: frozenset[str]


class Installed(Value):
    """What `setup` left, before the check could change it."""

    kept: Kept
    signatures: dict[str, str]


_KEPT = Stored("kept-dependencies.json", Kept, None)


def folder_prefix(context: Context) -> str:
    """The start of the name of this team's folders for landing checks."""
    return f"agenthome-landing-{locate.fingerprint(context.store)}-"


def load(context: Context) -> Kept | None:
    """None if the folder is gone, or if the record came with a copy of another repo."""
    kept = _KEPT.load(context.store)
    if kept is None or not kept.home.name.startswith(folder_prefix(context)):
        return None
    is_ours = files.is_real_folder(kept.home) and kept.home.stat().st_uid == os.getuid()
    return kept if is_ours else None


def take(context: Context) -> Kept | None:
    """Forget the record first. If this land is killed, the next one then starts from nothing."""
    kept = load(context)
    _KEPT.delete(context.store)
    return kept


def plan(context: Context, worktree: Path) -> PlannedInstall | None:
    """None if `setup` may do anything else. Then nothing is kept, and nothing is reused."""
    # A `teardown` shows that `setup` also starts something.
    if not setup.has_inputs(context) or project_hooks.command(context, "teardown"):
        return None
    paths = [
        *git(worktree, "ls-files", "-z", "--recurse-submodules").fields,
        *git(worktree, "ls-files", "-z", "--others").fields,
    ]
    inputs = sorted(filter(installs.is_input, paths))
    installers = installs.installers(project_hooks.command(context, "setup"), inputs)
    if not installers:
        return None
    products = frozenset(installer.product for installer in installers if installer.product)
    settings = [
        *(worktree / path for path in inputs),
        *(Path.home() / name for name in installs.USER_SETTINGS),
        *(platformdirs.user_config_path() / name for name in installs.USER_CONFIG),
    ]
    digest = _digest(
        setup.digest(context, worktree),
        [(str(file), hashlib.sha256(files.read(file) or b"").digest()) for file in settings],
        installs.python_layout(worktree, paths) if ".venv" in products else None,
        _tools(context, installers),
    )
    return PlannedInstall(digest, tuple(inputs), products, frozenset(_not_from_git(worktree)))


def put_back(kept: Kept, worktree: Path, planned: PlannedInstall) -> Installed | None:
    """Move the dependencies into a new worktree, if they are what `setup` would install."""
    moves = [(kept.home / FOLDER / path, worktree / path) for path in kept.paths]
    if kept.digest != planned.digest or not all(_can_move(*move, worktree) for move in moves):
        return None
    signatures = _signatures(kept.home / FOLDER, kept.paths)
    if _digest(signatures) != kept.contents:
        return None
    for source, target in moves:
        target.parent.mkdir(parents=True, exist_ok=True)
        source.rename(target)
    return Installed(kept, signatures)


def after_setup(worktree: Path, planned: PlannedInstall) -> Installed | None:
    """None if what `setup` made could go stale while its inputs stay the same."""
    made = _not_from_git(worktree) - planned.before
    paths = sorted(path for path in made if not path.endswith("__pycache__"))
    if not paths or not planned.products <= set(map(os.path.basename, paths)):
        return None
    if not all(path_patterns.first_match(_DEPENDENCIES, path, folder=True) for path in paths):
        return None
    signatures = _signatures(worktree, paths)
    is_outside = any(path.startswith("../") for path in paths)
    if is_outside or installs.may_hold_source(worktree, planned.inputs, signatures):
        return None
    files.next_tick(worktree.parent)  # Any change that the check makes must get a later time.
    kept = Kept(worktree.parent, planned.digest, tuple(paths), _digest(signatures))
    return Installed(kept, signatures)


def keep(context: Context, worktree: Path, installed: Installed) -> None:
    """Move the dependencies out of the worktree, less what the check added to them."""
    kept, now = installed.kept, _signatures(worktree, installed.kept.paths)
    if any(now.get(path) != old for path, old in installed.signatures.items()):
        return  # The check has changed them.
    for path in sorted(now.keys() - installed.signatures.keys()):
        if os.path.lexists(worktree / path):
            trash.discard(context.store, worktree / path)
    trash.discard(context.store, kept.home / FOLDER)
    for path in kept.paths:
        (kept.home / FOLDER / path).parent.mkdir(parents=True, exist_ok=True)
        (worktree / path).rename(kept.home / FOLDER / path)
    _KEPT.save(context.store, kept)


def discard(context: Context) -> None:
    if kept := take(context):
        trash.discard(context.store, kept.home)
        context.note("removed the dependencies that the last landing check installed")


def _can_move(source: Path, target: Path, worktree: Path) -> bool:
    is_inside = target.parent.resolve().is_relative_to(worktree)
    return os.path.lexists(source) and is_inside and not os.path.lexists(target)


def _not_from_git(worktree: Path) -> set[str]:
    """Each untracked, ignored or edited path, and all that is beside the worktree."""
    listed = git(worktree, "ls-files", "--others", "--modified", "--directory", "-z").fields
    beside = {f"../{name}" for name in os.listdir(worktree.parent)}
    return {path.rstrip("/") for path in listed} | beside


def _tools(context: Context, installers: Sequence[installs.Installer]) -> list[object]:
    """The environment of `setup`, and the programs that it would find there."""
    env = environment.inherited(context.settings.pass_env)
    variables = sorted(item for item in env.items() if not item[0].startswith(_SESSION_VARIABLES))
    found: list[object] = [variables]
    for installer in installers:
        if program := shutil.which(installer.program, path=env["PATH"]):
            info = os.stat(program)
            found.append((os.path.realpath(program), info.st_size, info.st_mtime_ns))
        # A version manager's launcher stays the same when the version changes. This runs outside
        # the worktree, where the agent's files have no say in what is started.
        if program := shutil.which(installer.interpreter, path=env["PATH"]):
            version = commands.run([program, "--version"], cwd=Path(os.sep), env=env)
            found.append((os.path.realpath(program), version.raw))
    return found


def _signatures(root: Path, paths: Sequence[str]) -> dict[str, str]:
    found = {}
    for top in (path for path in paths if os.path.lexists(root / path)):
        found[top] = _signature((root / top).lstat(), with_ctime=False)  # A move changes that.
        for name, info in files.walk(root / top) if files.is_real_folder(root / top) else ():
            if name.startswith(".pnpm-workspace-state"):  # Rewritten whenever pnpm runs a script.
                found[f"{top}/{name}"] = ""
            elif name == "bin/python":  # The interpreter that it links to may be replaced.
                found[f"{top}/{name}"] = _target_signature(root / top / name)
            else:  # Another install changes the ctime of a file that is linked from a store.
                found[f"{top}/{name}"] = _signature(info, with_ctime=info.st_nlink == 1)
    return found


def _signature(info: os.stat_result, *, with_ctime: bool) -> str:
    if stat.S_ISDIR(info.st_mode):
        return f"{info.st_mode:o}"
    ctime = info.st_ctime_ns if with_ctime else ""
    return f"{info.st_mode:o} {info.st_ino} {info.st_size} {info.st_mtime_ns} {ctime}"


def _target_signature(link: Path) -> str:
    return _signature(link.stat(), with_ctime=False) if link.exists() else "absent"


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
