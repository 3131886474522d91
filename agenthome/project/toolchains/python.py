"""uv, Poetry and pip, with pytest, tox, nox, Django or unittest."""

import configparser
import posixpath
import re
import shlex
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from agenthome.project.toolchains.definition import Folder, Toolchain, in_folder, ours, table_at

NAMES = ("uv", "Poetry", "pip", "Python")
_PYPROJECT = "pyproject.toml"
_CONFIGS = ("tox.ini", "tox.toml", "noxfile.py", "pytest.ini", "manage.py")
MANIFESTS = (_PYPROJECT, "setup.py", "requirements.txt", *_CONFIGS)
# Tests may run the project's own commands, which must be the virtualenv's.
IN_VENV = 'PATH="$PWD/.venv/bin:$PATH"'
# Before Python 3.13, a virtualenv does not tell git to ignore it.
_NEW_VENV = "python3 -m venv .venv && echo '*' > .venv/.gitignore"
_PIP = ".venv/bin/pip install -q"
# `uv run` would otherwise sync again, and could rewrite the lock file.
_UV_RUN = "uv run --no-sync"
# Other groups and extras may be large, or conflict, so they are installed only if they have pytest.
_FOR_DEVELOPERS = ("test", "tests", "testing", "dev", "develop", "development")
_REQUIREMENTS = re.compile(
    r"(requirements/)?((dev|tests?|testing)[-_])?(requirements|base)?[-_]?(dev|tests?|testing|local)?\.txt"
)
_INCLUDED = r"(?m)^(?:-[rc]|--requirement|--constraint)[ =]*(\S+)"
_TEST_FILES = ("test*.py", "*/test*.py", "*_test.py", "*_tests.py")
_LINE_START = "^[^[:alnum:][:space:]#]*"  # A file may start with a byte order mark.
_A_TEST = f"{_LINE_START}[[:space:]]*(async )?def test"
_NEEDS_PYTEST = (
    rf"{_LINE_START}((async )?def test|(import|from) pytest|class Test[[:alnum:]_]*(\(object\))?:)"
)
_MAY_NAME_PYTEST = ("pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "Makefile", "justfile")
_NOX_SESSION = (
    r"(?m)^@(?:\w+\.)?session\b(?:(?!\bname=|^def |^@(?:\w+\.)?session)[\s\S])*"
    r"""(?:\bname=["']|^def )(tests?|unit|unit_?tests?|pytest|run_tests)["'(]"""
)
_CALLED_AS = r"py\.?test|python3?|tox|nox|uv|poetry|coverage"
_toolchain = partial(Toolchain, needs_tests=True, called_as=_CALLED_AS)


class _TestRunner(NamedTuple):
    command: str
    package: str = ""
    """What must be installed for it."""
    is_guess: bool = False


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
    runner = _choose_runner(folder)
    if not runner:
        return None
    evidence = folder.first(*MANIFESTS) or "test*.py"
    source = "PYTHONPATH=src " if runner.is_guess and folder.matching("src/*.py") else ""
    setup, check = "", source + runner.command.replace("python", "python3", 1)
    if runner.package:
        setup = f"{_NEW_VENV} && {_PIP} {runner.package}"
        check = f"{source}{IN_VENV} {runner.command}"
    name = "pip" if setup else "Python"
    toolchain = _toolchain(name, "python3", evidence, check, True, setup)
    return toolchain.replace(is_guess=runner.is_guess)


def _uv(folder: Folder, project: dict[str, Any]) -> Toolchain:
    is_locked, settings = folder.has("uv.lock"), table_at(project, "tool", "uv")
    is_workspace = "workspace" in settings
    words = ["uv", "sync", *["--frozen"] * is_locked, *["--all-packages"] * is_workspace]
    members = folder.members(table_at(settings, "workspace").get("members"), _PYPROJECT)
    for candidate in (project, *map(folder.data, members)):
        if (options := _pytest_options(candidate, "--group", "--extra")) is not None:
            words += options
            break
    manifests = f"**/{_PYPROJECT}" if is_workspace else _PYPROJECT
    toolchain = _toolchain(
        name="uv",
        program="uv",
        evidence="uv.lock" if is_locked else _PYPROJECT,
        setup=shlex.join(words),
        inputs=(manifests, *folder.present("uv.lock", "uv.toml", ".python-version")),
        notes=folder.note_unless_tracked("uv.lock"),
    )
    if options is None:
        return _without_pytest(folder, toolchain, "uv pip install -q", _UV_RUN)
    check = f"{_UV_RUN} pytest"
    toolchain = _with_pytest(folder, toolchain, check)
    if candidate is project:
        return toolchain
    # Each member has its own settings for pytest, and their test modules may share names.
    tests, folders = _test_files(folder), map(posixpath.dirname, members)
    tested = [name for name in folders if any(test.startswith(f"{name}/") for test in tests)]
    if tested and not folder.own(tests, [_PYPROJECT]):
        return toolchain.replace(check=" && ".join(in_folder(name, check) for name in tested))
    return toolchain


def _poetry(folder: Folder, project: dict[str, Any]) -> Toolchain:
    options = _pytest_options(project, "--with", "--extras")
    # In the worktree, the virtualenv is removed with the agent.
    install = shlex.join(["poetry", "install", "--no-interaction", *(options or ())])
    toolchain = _toolchain(
        name="Poetry",
        program="poetry",
        evidence=folder.first("poetry.lock") or _PYPROJECT,
        setup=f"POETRY_VIRTUALENVS_IN_PROJECT=true {install}",
        inputs=folder.present(_PYPROJECT, "poetry.lock", "poetry.toml"),
        notes=folder.note_unless_tracked("poetry.lock"),
    )
    if options is None:
        return _without_pytest(folder, toolchain, _PIP, "poetry run")
    return _with_pytest(folder, toolchain, "poetry run pytest")


def _pip(folder: Folder, project: dict[str, Any]) -> Toolchain | None:
    lists = [n for n in folder.matching("*requirements*.txt") if _REQUIREMENTS.fullmatch(n)]
    is_package = "project" in project or "build-system" in project or folder.has("setup.py")
    if not (lists or is_package):
        return without_manifest(folder) if folder.first(*_CONFIGS) else None
    options = _pytest_options(project, "--group", "extra")
    flag, name = options or (None, None)
    words = [word for path in lists for word in ("-r", path)]
    words += ["-e", f".[{name}]" if flag == "extra" else "."] if is_package else []
    steps = [_NEW_VENV]
    if name and flag == "--group":
        steps.append(f"{_PIP} 'pip>=25.1'")  # The first that can install a group.
        words += [flag, name]
    named = _with_included(folder, lists)
    manifests = folder.present(_PYPROJECT, "setup.py", "setup.cfg") if is_package else ()
    toolchain = _toolchain(
        name="pip",
        program="python3",
        evidence=(manifests or lists)[0],
        setup=" && ".join([*steps, f"{_PIP} {shlex.join(words)}"]),
        inputs=tuple(dict.fromkeys((*manifests, *named))),
    )
    has_pytest = options is not None or any(_has_pytest(folder.text(n).split("\n")) for n in named)
    # With no lock file, tox's list of what the tests need may be the only complete one.
    if not has_pytest or (_tox_runs_tests(folder) and folder.ci_runs("tox")):
        return _without_pytest(folder, toolchain, _PIP, IN_VENV)
    return _with_pytest(folder, toolchain, f"{IN_VENV} python -m pytest")


def _with_pytest(folder: Folder, toolchain: Toolchain, check: str) -> Toolchain:
    return toolchain.replace(check=check, has_tests=bool(ours(_test_files(folder))))


def _without_pytest(folder: Folder, toolchain: Toolchain, install: str, run: str) -> Toolchain:
    """`install` adds a package to the project's virtualenv, and `run` runs a command there."""
    runner = _choose_runner(folder)
    if not runner:
        return toolchain
    extra = f" && {install} {runner.package}" if runner.package else ""
    return toolchain.replace(
        setup=toolchain.setup + extra,
        check=f"{run} {runner.command}",
        has_tests=True,
        is_guess=runner.is_guess,
    )


def _with_included(folder: Folder, lists: list[str]) -> list[str]:
    """These requirements files, and all that they name with `-r` or `-c`."""
    found = list(lists)
    for name in found:  # It grows as it is read.
        for other in re.findall(_INCLUDED, folder.text(name)):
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
    groups = {n: table_at(poetry, "group", n, "dependencies") for n in table_at(poetry, "group")}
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


def _test_files(folder: Folder) -> list[str]:
    return folder.containing(_A_TEST, *_TEST_FILES)


def _choose_runner(folder: Folder) -> _TestRunner | None:
    """How to run the tests of a project whose dependencies do not include pytest."""
    if _tox_runs_tests(folder):
        # Only this Python: tox can be set to pass when the listed ones are missing.
        return _TestRunner("python -m tox -e py", "tox")
    if session := re.search(_NOX_SESSION, folder.text("noxfile.py")):
        # nox skips a session whose Python is missing, and passes.
        return _TestRunner(f"python -m nox --force-python python3 -s {session[1]}", "nox")
    tests = folder.own(_test_files(folder), MANIFESTS)
    if not tests:
        return None
    is_configured = folder.matching("pytest.ini", "conftest.py", "*/conftest.py") or any(
        "pytest" in folder.text(name) for name in _MAY_NAME_PYTEST
    )
    if not is_configured and folder.has("manage.py"):
        return _TestRunner("python manage.py test", is_guess=True)
    needs_pytest = is_configured or set(tests) & set(folder.containing(_NEEDS_PYTEST, *_TEST_FILES))
    if not needs_pytest and (command := _unittest(folder, tests)):
        return _TestRunner(command, is_guess=True)
    # pytest finds the others only if it is given their names.
    is_found = any(re.search(r"(^|/)test_[^/]*$|_test\.py$", name) for name in tests)
    names = [] if is_found else [f"./{name}" for name in tests]
    return _TestRunner(shlex.join(["python", "-m", "pytest", *names]), "pytest", is_guess=True)


def _unittest(folder: Folder, tests: list[str]) -> str | None:
    """None if discovery would miss a file. It enters only packages, and passes if it finds none."""
    if not all(posixpath.basename(name).startswith("test") for name in tests):
        return None
    starts = set()
    for name in tests:
        start = posixpath.dirname(name)
        while start and folder.has(f"{start}/__init__.py"):
            start = posixpath.dirname(start)
        starts.add(start)
    if len(starts) > 1:
        return None
    (start,) = starts
    return shlex.join(["python", "-m", "unittest", "discover", *["-s", f"./{start}"] * bool(start)])


def _tox_runs_tests(folder: Folder) -> bool:
    """Whether tox's plain environment runs tests. With no commands there, tox passes."""
    in_project = table_at(folder.data("pyproject.toml"), "tool", "tox")
    tables = (table_at(t, "env_run_base") for t in (folder.data("tox.toml"), in_project))
    lines = [str(table.get("commands", "")) for table in tables]
    legacy = in_project.get("legacy_tox_ini")
    for text in (folder.text("tox.ini"), folder.text("setup.cfg"), legacy):
        ini = configparser.ConfigParser(interpolation=None, strict=False)
        with suppress(configparser.Error):
            ini.read_string(str(text))
        lines += ini.get("testenv", "commands", fallback="").split("\n")
    # A line such as `docs: sphinx-build` is for another environment.
    plain = "\n".join(line for line in lines if not re.match(r"[\w,{}.-]+:\s", line))
    return bool(re.search(r"py\.?test|unittest|nose|trial|stestr|\btest\b|tests?\.py", plain))
