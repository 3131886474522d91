"""Telling, from its path, whether a file is a test or says how the tests run."""

import fnmatch
import posixpath
import re
import shlex
from collections.abc import Iterable
from contextlib import suppress


def _any_of(patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns.split())))


_FOLDERS = _any_of("""
    test tests Test Tests spec specs e2e cypress step_definitions testdata test_data
    __tests__ __snapshots__ __mocks__ __fixtures__ snapshots unittests
    *[._-]test *[._-]tests *[a-z.]Test *[a-z.]Tests
""")
_TESTS = _any_of("""
    test.* tests.* test_* test-* tests_* *_test.* *_tests.* *-test.* *_unittest.* *_spec.*
    *.test.* *.tests.* *.spec.* *.test-d.* *.cy.* *[a-z0-9]Test.* *[a-z0-9]Tests.* *Spec.groovy
    *Spec.kt *Spec.scala Test[A-Z]*.java *IT.java *.feature *.bats *.snap *.golden *.t
    runtests* run_tests* run-tests*
""")
_SETTINGS = _any_of("""
    conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini tox.toml noxfile.py
    .coveragerc jest.config.* jest.setup.* setupTests.* vitest.config.* vitest.setup.*
    vitest.workspace.* .mocharc* ava.config.* .taprc .nycrc* .c8rc* karma.conf.*
    playwright.config.* cypress.config.* phpunit.xml* phpunit.dist.xml .rspec *.runsettings
    nextest.toml CTestConfig.cmake CTestCustom.cmake junit-platform.properties testng.xml
""")
_PROSE = _any_of("README* CHANGELOG* LICENSE*")
_RUNNERS = _any_of("""
    sh bash zsh dash source . exec env time python python[0-9]* node tsx ts-node ruby perl php
    run pwsh
""")


def is_about_tests(path: str) -> bool:
    return is_test(path) or is_settings(path)


def is_test(path: str) -> bool:
    """Fixtures and snapshots count too, since they say what a test expects."""
    *folders, name = path.split("/")
    if _PROSE.match(name) or _SETTINGS.match(name) or folders[:1] == [".github"]:
        return False
    return bool(_TESTS.match(name)) or any(map(_FOLDERS.match, folders))


def is_settings(path: str) -> bool:
    return bool(_SETTINGS.match(posixpath.basename(path)))


def scripts_run_by(commands: Iterable[str]) -> set[str]:
    """The paths that these shell commands run, as in `./ci.sh` or `python check.py`."""
    scripts = set()
    for line in (line for command in commands for line in command.splitlines()):
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split, is_program, folder, previous = True, True, "", ""
        with suppress(ValueError):  # A quote that goes on over several lines.
            for word in lexer:
                if previous == "cd":
                    folder = posixpath.join(folder, word)
                elif is_program and (word.startswith("-") or "=" in word):
                    continue
                elif is_program:
                    scripts |= {posixpath.normpath(posixpath.join(f, word)) for f in ("", folder)}
                is_program = word[-1:] in "(;&|" or bool(_RUNNERS.match(posixpath.basename(word)))
                previous = word
    return scripts


def words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text)) | set(re.findall(r"\w[\w:-]*\w", text))
