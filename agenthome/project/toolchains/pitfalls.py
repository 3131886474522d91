"""What goes wrong with a project's tools because of where an agent's worktree is."""

import re
from collections.abc import Iterator
from contextlib import suppress
from os.path import exists, normpath
from pathlib import Path

from agenthome.errors import InputError
from agenthome.git.runner import git
from agenthome.project.config import load

_PYTHON = (
    "pytest and mypy in main will also scan the worktrees, "
    "and uv in a worktree may use main's .venv"
)
_NODE = (
    "tsc, jest and prettier in main will also scan the worktrees, "
    "and Node in a worktree may load main's node_modules"
)
_WITH_HOMES_INSIDE = {
    **dict.fromkeys(("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt"), _PYTHON),
    **dict.fromkeys(("pytest.ini", "conftest.py", "tox.ini"), _PYTHON),
    "package.json": _NODE,
    "Cargo.toml": "Cargo in a worktree will also read main's workspace and .cargo/config.toml",
    **dict.fromkeys(
        ("go.mod", "go.work"),
        "gofmt in main will also scan the worktrees, and Go in a worktree may use main's go.work",
    ),
}

_UP = r"""((?:\./)?\.\.(?:/[^\s"',#\[\]]*)?)(?![\w.])"""
# How each manifest names a dependency by its path.
_PATH_DEPENDENCY = {
    "package.json": rf'"(?:file:|link:|portal:){_UP}|"\s*:\s*"(?=\.\./[^" ]*"){_UP}',
    "pnpm-workspace.yaml": rf"""-\s*["']?{_UP}""",
    "pyproject.toml": rf"""(?:\bpath\s*=\s*["']|file:(?://)?){_UP}""",
    "requirements*.txt": rf"(?m)(?:^|^-e\s*|file:(?://)?){_UP}",
    "Cargo.toml": rf"""\bpath\s*=\s*["']{_UP}""",
    "go.mod": rf"=>\s*{_UP}",
    "go.work": rf"\s{_UP}",
}


def with_homes_inside(checkout: Path) -> list[str]:
    harms = (harm for name, harm in _WITH_HOMES_INSIDE.items() if (checkout / name).exists())
    return list(dict.fromkeys(harms))


def missing_siblings(checkout: Path, worktree: Path) -> Iterator[tuple[str, str]]:
    """Each dependency outside the checkout that a worktree will not find, with its manifest.

    The dependency's path is given from the top of the checkout.
    """
    if not any(any(checkout.glob(name)) for name in _PATH_DEPENDENCY):
        return  # This saves listing the files of a large repo.
    patterns = [f":(glob)**/{name}" for name in _PATH_DEPENDENCY]
    for manifest in map(Path, git(checkout, "ls-files", "-z", "--", *patterns).fields):
        syntax = next(rule for name, rule in _PATH_DEPENDENCY.items() if manifest.match(name))
        with suppress(InputError):  # Its own tool reports a manifest that cannot be read.
            matches = re.finditer(syntax, load.read_text(checkout / manifest))
            paths = {normpath(manifest.parent / match[match.lastindex or 0]) for match in matches}
            for path in sorted(path for path in paths if path.startswith("../")):
                if exists(checkout / path) and not exists(normpath(worktree / path)):
                    yield path, str(manifest)
