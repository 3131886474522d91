"""What is known about one toolchain in one folder of a project."""

import fnmatch
import glob
import json
import posixpath
import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from agenthome.errors import InputError, invalid_file
from agenthome.git.runner import git
from agenthome.project.config import load
from agenthome.util.value import Value

# Folders of samples and of other people's code. Their tests are not the project's.
_NOT_OURS = re.compile(
    r"(^|/)(\.[^/]+|_*(docs?|examples?|samples?|demos?|templates?|fixtures?|testdata|bench(marks?)?"
    r"|vendor(ed)?|third[-_]?party|3rdparty|external|deps|node_modules|site-packages)_*)/",
    re.IGNORECASE,
)
_TEST_FOLDER = re.compile(r"(^|/)_*(tests?|testing|spec|e2e)_*/", re.IGNORECASE)
_CI_FILES = (".github/workflows/*", ".gitlab-ci.yml", ".circleci/config.yml", ".travis.yml")
_DOES_NOTHING = re.compile(r"[\s@(-]*((echo|printf|exit|true|false)\b.*|:)?\s*")


class Folder(Value, dict=True):
    """A folder of a checkout or a commit. Only tracked files count: a worktree has no others."""

    repo: Path
    commit: str | None
    """None for the checkout."""
    tracked: Mapping[str, str]
    """The mode of each file, by its path from this folder."""
    read: Callable[[str], str]
    """Gives the text of a file, from its path in the repo."""
    is_strict: bool = False
    """Whether a broken manifest is an error. Otherwise it reads as an empty one."""
    prefix: str = ""

    @cached_property
    def _all_names(self) -> str:
        return "\0".join([*self.tracked, ""])

    def has(self, name: str) -> bool:
        return name in self.tracked

    def first(self, *names: str) -> str | None:
        return next(filter(self.has, names), None)

    def present(self, *names: str) -> tuple[str, ...]:
        return tuple(filter(self.has, names))

    def matching(self, *patterns: str) -> list[str]:
        """The tracked files that match. Here `*` also matches a slash."""
        # In a large repo, testing how the names end saves most of the time.
        ends = tuple({re.split(r"[*?\]]", pattern)[-1] for pattern in patterns})
        if not any(f"{end}\0" in self._all_names for end in ends):
            return []
        rule = re.compile("|".join(map(fnmatch.translate, patterns)))
        return sorted(name for name in self.tracked if name.endswith(ends) and rule.match(name))

    def containing(self, regex: str, *patterns: str) -> list[str]:
        """The files that match a pattern, and have a line that matches this POSIX regex."""
        if not self.matching(*patterns):
            return []
        revision = [self.commit] if self.commit else []
        paths = (f":(top){glob.escape(self.prefix)}{pattern}" for pattern in patterns)
        options = ("-lzE", "--no-color", "--no-recurse-submodules", "--full-name", "-e", regex)
        found = git(self.repo, "grep", *options, *revision, "--", *paths, check=False).fields
        start = ":".join([*revision, self.prefix])
        return [name.removeprefix(start) for name in found]

    def ci_runs(self, regex: str) -> bool:
        """Whether the project's CI has such a command, outside a comment."""
        return bool(self.containing(f"^([^#]*[^#[:alnum:]_-])?({regex})", *_CI_FILES))

    def projects(self, manifests: Iterable[str]) -> list[str]:
        """The folders below that hold one of these files, and are not samples or test data."""
        names = self.matching(*(f"*/{name}" for name in manifests))
        return sorted({posixpath.dirname(n) for n in ours(names) if not _TEST_FOLDER.search(n)})

    def own(self, names: Iterable[str], manifests: Iterable[str]) -> list[str]:
        """These files, less those of samples and of the projects below."""
        nested = tuple(f"{name}/" for name in self.projects(manifests))
        return [name for name in ours(names) if not name.startswith(nested)]

    def below(self, name: str) -> "Folder":
        start = f"{name}/"
        inside = {p[len(start) :]: mode for p, mode in self.tracked.items() if p.startswith(start)}
        return self.replace(tracked=inside, prefix=self.prefix + start)

    def members(self, patterns: object, manifest: str) -> list[str]:
        """The manifests of a workspace's members. Others may be test data, and not even valid."""
        folders = patterns if isinstance(patterns, list) else ()
        wanted = [f"{str(folder).removeprefix('./').rstrip('/')}/{manifest}" for folder in folders]
        return [
            name
            for pattern in wanted
            for name in self.matching(pattern)
            if "**" in pattern or name.count("/") == pattern.count("/")
        ]

    def note_unless_tracked(self, lock_file: str) -> tuple[str, ...]:
        if self.has(lock_file):
            return ()
        advice = "commit one, or have git ignore it"
        return (f"`setup` will write a {lock_file} in each worktree: {advice}",)

    def text(self, name: str) -> str:
        """Empty if the file is absent, or is not text."""
        with suppress(InputError):
            return self.read(self.prefix + name) if self.has(name) else ""
        return ""

    def data(self, name: str) -> dict[str, Any]:
        try:
            return self._parse(self.prefix + name) if self.has(name) else {}
        except InputError:
            if self.is_strict:
                raise
            return {}

    def _parse(self, name: str) -> dict[str, Any]:
        text, path = self.read(name), self.repo / name
        if path.suffix == ".json":
            # npm accepts a key that is given twice, and people write comments that way.
            with suppress(ValueError, RecursionError):
                text = json.dumps(json.loads(text))
        data = load.parse(text, path.suffix, path)
        if not isinstance(data, dict | None):
            raise invalid_file(path, "must hold a table of keys")
        return data or {}


class Toolchain(Value):
    name: str
    program: str
    """What must be on PATH."""
    evidence: str
    """The file that shows that the project uses it."""
    check: str | None = None
    """None if the project's files show no test command, or another toolchain runs its tests."""
    has_tests: bool = False
    """Whether there is a check, and the project shows tests for it to run."""
    setup: str = ""
    inputs: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    folder: str = ""
    """Where its commands run, if that is not the top."""
    is_guess: bool = False
    """Whether only the test files show the check. A command that the project names is better."""
    needs_tests: bool = False
    """Whether its check fails when there is no test to run."""
    tests_projects_below: bool = True
    usual_command: str = ""
    """For a recipe, how people run it. Its check may say more."""
    called_as: str | None = None
    """A pattern for what a recipe calls to run its tests, where that is not just `program`."""


def ours(names: Iterable[str]) -> list[str]:
    """These files, less those of samples and of other people's code."""
    # Below `src` or `tests`, such a name is only that of a package, as in `com/example`.
    return [n for n in names if not _NOT_OURS.search(re.sub(r"(^|/)(src|tests?)/.*", r"\1", n))]


def does_something(script: object) -> bool:
    """False for a placeholder, such as `echo "no test specified" && exit 1`."""
    if not isinstance(script, str):
        return False
    commands = re.split(r"[;&|\n]", re.sub(r""""[^"]*"|'[^']*'|>&\d""", "_", script))
    return not all(map(_DOES_NOTHING.fullmatch, commands))


def in_folder(folder: str, command: str) -> str:
    return f"(cd {shlex.quote(f'./{folder}')} && {command})"


def table_at(data: Any, *keys: str) -> dict[str, Any]:
    """The table under these keys. Empty if there is none, or something else is there."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}
