"""How to run the tests of a Python project whose dependencies do not include pytest."""

import configparser
import posixpath
import re
import shlex
from contextlib import suppress
from typing import NamedTuple

from agenthome.project.toolchains.definition import Folder, table_at

CONFIGS = ("tox.ini", "tox.toml", "noxfile.py", "pytest.ini", "manage.py")
MANIFESTS = ("pyproject.toml", "setup.py", "requirements.txt", *CONFIGS)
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


class Runner(NamedTuple):
    command: str
    package: str = ""
    """What must be installed for it."""
    is_guess: bool = False


def test_files(folder: Folder) -> list[str]:
    return folder.containing(_A_TEST, *_TEST_FILES)


def choose(folder: Folder) -> Runner | None:
    if tox_runs_tests(folder):
        # Only this Python: tox can be set to pass when the listed ones are missing.
        return Runner("python -m tox -e py", "tox")
    if session := re.search(_NOX_SESSION, folder.text("noxfile.py")):
        # nox skips a session whose Python is missing, and passes.
        return Runner(f"python -m nox --force-python python3 -s {session[1]}", "nox")
    tests = folder.own(test_files(folder), MANIFESTS)
    if not tests:
        return None
    is_configured = folder.matching("pytest.ini", "conftest.py", "*/conftest.py") or any(
        "pytest" in folder.text(name) for name in _MAY_NAME_PYTEST
    )
    if not is_configured and folder.has("manage.py"):
        return Runner("python manage.py test", is_guess=True)
    needs_pytest = is_configured or set(tests) & set(folder.containing(_NEEDS_PYTEST, *_TEST_FILES))
    if not needs_pytest and (command := _unittest(folder, tests)):
        return Runner(command, is_guess=True)
    # pytest finds the others only if it is given their names.
    is_found = any(re.search(r"(^|/)test_[^/]*$|_test\.py$", name) for name in tests)
    names = [] if is_found else [f"./{name}" for name in tests]
    return Runner(shlex.join(["python", "-m", "pytest", *names]), "pytest", is_guess=True)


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


def tox_runs_tests(folder: Folder) -> bool:
    """Whether tox's plain environment runs tests. With no commands there, tox passes."""
    in_project = table_at(folder.data("pyproject.toml"), "tool", "tox")
    tables = (table_at(t, "env_run_base") for t in (folder.data("tox.toml"), in_project))
    lines = [str(table.get("commands", "")) for table in tables]
    for text in (
        folder.text("tox.ini"),
        folder.text("setup.cfg"),
        in_project.get("legacy_tox_ini"),
    ):
        ini = configparser.ConfigParser(interpolation=None, strict=False)
        with suppress(configparser.Error):
            ini.read_string(str(text))
        lines += ini.get("testenv", "commands", fallback="").split("\n")
    # A line such as `docs: sphinx-build` is for another environment.
    plain = (line for line in lines if not re.match(r"[\w,{}.-]+:\s", line))
    return any(
        re.search(r"py\.?test|unittest|nose|trial|stestr|\btest\b|tests?\.py", line)
        for line in plain
    )
