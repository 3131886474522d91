"""Whether installed dependencies may hold something that was made from the project's own source."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from agenthome.config import load
from agenthome.errors import InputError
from agenthome.git.runner import git
from agenthome.toolchains.definition import table_at

_INSTALL_SCRIPTS = ("preinstall", "install", "postinstall", "prepare")
_ONLY_INSTALLS_HOOKS = re.compile(r"husky( install)?|lefthook install|simple-git-hooks")


def may_hold_source(worktree: Path, installed: Iterable[str]) -> bool:
    """`installed` are the paths of the installed files. When in doubt, the answer is yes."""
    origins = (name for name in installed if name.endswith(".dist-info/direct_url.json"))
    manifests = git(worktree, "ls-files", "-z", "--", ":(glob)**/package.json").fields
    with suppress(InputError, ValueError, OSError):
        return any(_is_copied_package(worktree / name) for name in origins) or any(
            _builds_or_copies(worktree / name) for name in manifests
        )
    return True


def _is_copied_package(direct_url: Path) -> bool:
    """`pip install .` copies a local package, where `pip install -e .` points to it."""
    origin = json.loads(direct_url.read_bytes())
    return "dir_info" in origin and not table_at(origin, "dir_info").get("editable")


def _builds_or_copies(manifest: Path) -> bool:
    """An install script may generate code, and yarn and pnpm copy a `file:` or injected package."""
    package = load.read(manifest)
    scripts = (table_at(package, "scripts").get(name) for name in _INSTALL_SCRIPTS)
    has_script = any(
        script and not _ONLY_INSTALLS_HOOKS.fullmatch(str(script)) for script in scripts
    )
    return has_script or bool(
        re.search(r'": "(file:|\.\.?/)|"injected"', json.dumps(_dependencies(package)))
    )


def _dependencies(package: object) -> list[object]:
    kinds = ("dependencies", "devDependencies", "optionalDependencies", "dependenciesMeta")
    return [table_at(package, kind) for kind in kinds]
