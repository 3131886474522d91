"""uv, Poetry and pip."""

import posixpath
import re
import shlex
from typing import Any

from agenthome.project.toolchains import python_tests
from agenthome.project.toolchains.definition import Folder, Toolchain, in_folder, ours, table_at

NAMES = ("uv", "Poetry", "pip", "Python")
# Tests may run the project's own commands, which must be the virtualenv's.
IN_VENV = 'PATH="$PWD/.venv/bin:$PATH"'
# Before Python 3.13, a virtualenv does not tell git to ignore it.
_NEW_VENV = "python3 -m venv .venv && echo '*' > .venv/.gitignore"
_PIP = ".venv/bin/pip install -q"
# `uv run` would otherwise sync again, and could rewrite the lock file.
_UV_PYTEST = "uv run --no-sync pytest"
_PYPROJECT = "pyproject.toml"
# Other groups and extras may be large, or conflict, so they are installed only if they have pytest.
_FOR_DEVELOPERS = ("test", "tests", "testing", "dev", "develop", "development")
_REQUIREMENTS = re.compile(
    r"(requirements/)?((dev|tests?|testing)[-_])?(requirements|base)?[-_]?(dev|tests?|testing|local)?\.txt"
)


def detect(folder: Folder) -> Toolchain | None:
    project = folder.data(_PYPROJECT)
    tool = table_at(project, "tool")
    if folder.has("uv.lock"):
        return _uv(folder, project)
    if folder.has("poetry.lock") or "poetry" in tool:
        return _poetry(folder, project)
    return _uv(folder, project) if "uv" in tool else _pip(folder, project)


def without_manifest(folder: Folder) -> Toolchain | None:
    """For tests in a project that has nothing to install."""
    runner = python_tests.choose(folder)
    if not runner:
        return None
    evidence = folder.first(*python_tests.MANIFESTS) or "test*.py"
    source = "PYTHONPATH=src " if runner.is_guess and folder.matching("src/*.py") else ""
    setup, check = "", source + runner.command.replace("python", "python3", 1)
    if runner.package:
        setup = f"{_NEW_VENV} && {_PIP} {runner.package}"
        check = f"{source}{IN_VENV} {runner.command}"
    name, allow = "pip" if setup else "Python", (f"{check} *",)
    return Toolchain(
        name, "python3", evidence, check, True, setup, allow=allow, is_guess=runner.is_guess
    )


def _uv(folder: Folder, project: dict[str, Any]) -> Toolchain:
    is_locked, settings = folder.has("uv.lock"), table_at(project, "tool", "uv")
    is_workspace = "workspace" in settings
    words = ["uv", "sync", *["--frozen"] * is_locked, *["--all-packages"] * is_workspace]
    members = folder.members(table_at(settings, "workspace").get("members"), _PYPROJECT)
    for candidate in (project, *map(folder.data, members)):
        if (options := _pytest_options(candidate, "--group", "--extra")) is not None:
            words += options
            break
    toolchain = Toolchain(
        name="uv",
        program="uv",
        evidence="uv.lock" if is_locked else _PYPROJECT,
        check=_UV_PYTEST,
        has_tests=False,
        setup=shlex.join(words),
        inputs=(
            f"**/{_PYPROJECT}" if is_workspace else _PYPROJECT,
            *filter(folder.has, ("uv.lock", "uv.toml", ".python-version")),
        ),
        allow=("uv run pytest *",),
        notes=folder.note_unless_tracked("uv.lock"),
    )
    if options is None:
        return _without_pytest(folder, toolchain, "uv pip install -q", "uv run --no-sync")
    if candidate is not project:
        # Each member has its own settings for pytest, and their test modules may share names.
        tests = python_tests.test_files(folder)
        tested = [
            m for m in map(posixpath.dirname, members) if any(t.startswith(f"{m}/") for t in tests)
        ]
        if tested and not folder.own(tests, [_PYPROJECT]):
            check = " && ".join(in_folder(member, _UV_PYTEST) for member in tested)
            return _with_pytest(folder, toolchain).replace(check=check)
    return _with_pytest(folder, toolchain)


def _poetry(folder: Folder, project: dict[str, Any]) -> Toolchain:
    options = _pytest_options(project, "--with", "--extras")
    # In the worktree, the virtualenv is removed with the agent.
    install = shlex.join(["poetry", "install", "--no-interaction", *(options or ())])
    toolchain = Toolchain(
        name="Poetry",
        program="poetry",
        evidence="poetry.lock" if folder.has("poetry.lock") else _PYPROJECT,
        check="poetry run pytest",
        has_tests=False,
        setup=f"POETRY_VIRTUALENVS_IN_PROJECT=true {install}",
        inputs=tuple(filter(folder.has, (_PYPROJECT, "poetry.lock", "poetry.toml"))),
        notes=folder.note_unless_tracked("poetry.lock"),
    )
    if options is None:
        return _without_pytest(folder, toolchain, _PIP, "poetry run")
    return _with_pytest(folder, toolchain)


def _pip(folder: Folder, project: dict[str, Any]) -> Toolchain | None:
    lists = [n for n in folder.matching("*requirements*.txt") if _REQUIREMENTS.fullmatch(n)]
    is_package = "project" in project or "build-system" in project or folder.has("setup.py")
    if not (lists or is_package):
        return without_manifest(folder) if folder.first(*python_tests.CONFIGS) else None
    options = _pytest_options(project, "--group", "extra")
    flag, name = options or (None, None)
    words = [word for path in lists for word in ("-r", path)]
    words += ["-e", f".[{name}]" if flag == "extra" else "."] if is_package else []
    steps = [_NEW_VENV]
    if name and flag == "--group":
        steps.append(f"{_PIP} 'pip>=25.1'")  # The first that can install a group.
        words += [flag, name]
    named = _with_included(folder, lists)
    manifests = [*filter(folder.has, (_PYPROJECT, "setup.py", "setup.cfg"))] if is_package else []
    toolchain = Toolchain(
        name="pip",
        program="python3",
        evidence=(manifests or lists)[0],
        check=f"{IN_VENV} python -m pytest",
        has_tests=False,
        setup=" && ".join([*steps, f"{_PIP} {shlex.join(words)}"]),
        inputs=tuple(dict.fromkeys((*manifests, *named))),
        allow=(".venv/bin/python -m pytest *", ".venv/bin/pytest *"),
    )
    has_pytest = options is not None or any(_has_pytest(folder.text(n).split("\n")) for n in named)
    # With no lock file, tox's list of what the tests need may be the only complete one.
    if not has_pytest or (python_tests.tox_runs_tests(folder) and folder.ci_runs("tox")):
        return _without_pytest(folder, toolchain, _PIP, IN_VENV)
    return _with_pytest(folder, toolchain)


def _with_pytest(folder: Folder, toolchain: Toolchain) -> Toolchain:
    has_tests = bool(ours(python_tests.test_files(folder)))
    return toolchain.replace(has_tests=has_tests, allow=(f"{toolchain.check} *", *toolchain.allow))


def _without_pytest(folder: Folder, toolchain: Toolchain, install: str, run: str) -> Toolchain:
    """`install` adds a package to the project's virtualenv, and `run` runs a command there."""
    runner = python_tests.choose(folder)
    if not runner:
        return toolchain.replace(check=None, allow=())
    extra = f" && {install} {runner.package}" if runner.package else ""
    return toolchain.replace(
        setup=toolchain.setup + extra,
        check=f"{run} {runner.command}",
        has_tests=True,
        allow=(f"{run} {runner.command} *",),
        is_guess=runner.is_guess,
    )


def _with_included(folder: Folder, lists: list[str]) -> list[str]:
    """These requirements files, and all that they name with `-r` or `-c`."""
    found = list(lists)
    for name in found:  # It grows as it is read.
        for other in re.findall(
            r"(?m)^(?:-[rc]|--requirement|--constraint)[ =]*(\S+)", folder.text(name)
        ):
            path = posixpath.normpath(posixpath.join(posixpath.dirname(name), other))
            if folder.has(path) and path not in found:
                found.append(path)
    return found


def _pytest_options(project: dict[str, Any], for_group: str, for_extra: str) -> list[str] | None:
    """The option that makes an install include pytest. None if the project does not list pytest."""
    poetry = table_at(project, "tool", "poetry")
    always = (
        table_at(project, "project").get("dependencies"),
        table_at(project, "tool", "uv").get("dev-dependencies"),
        poetry.get("dependencies"),
        poetry.get("dev-dependencies"),
    )
    if any(map(_has_pytest, always)):
        return []
    groups = {
        name: table_at(group, "dependencies") for name, group in table_at(poetry, "group").items()
    }
    groups |= table_at(project, "dependency-groups")
    extras = table_at(project, "project", "optional-dependencies")
    for flag, lists in ((for_group, groups), (for_extra, extras)):
        for name in (*filter(lists.__contains__, _FOR_DEVELOPERS), *lists):
            if _has_pytest(lists[name]):
                return [flag, name]
    return None


def _has_pytest(requirements: object) -> bool:
    """A pytest plugin counts, since it depends on pytest."""
    names = requirements if isinstance(requirements, list | dict) else ()
    return any(re.match(r"\s*pytest\b", str(name), re.IGNORECASE) for name in names)
