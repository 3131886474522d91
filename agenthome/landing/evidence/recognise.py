"""Telling, from its path, whether a file is a test, says how the tests run, or is no code."""

import fnmatch
import posixpath
import re
from collections.abc import Callable
from functools import cached_property


class AnyOf:
    """Patterns for a file's name. Compiling them all at import would delay each land."""

    def __init__(self, patterns: str) -> None:
        self._patterns = patterns.split()

    @cached_property
    def match(self) -> Callable[[str], object]:
        return re.compile("|".join(map(fnmatch.translate, self._patterns))).match


_FOLDERS = AnyOf("""
    test tests Test Tests e2e cypress step_definitions testdata test_data
    __tests__ __snapshots__ __mocks__ __fixtures__ unittests
    *[._-]test *[._-]tests *[a-z.]Test *[a-z.]Tests
""")
_TESTS = AnyOf("""
    test.* tests.* test_* test-* tests_* *_test.* *_tests.* *-test.* *_unittest.* *_spec.*
    *.test.* *.tests.* *.spec.* *.test-d.* *.cy.* *[a-z0-9]Test.* *[a-z0-9]Tests.* *Spec.groovy
    *Spec.kt *Spec.scala Test[A-Z]*.java *IT.java *.feature *.bats *.snap *.golden *.t
    runtests* run_tests* run-tests*
""")
_SETTINGS = AnyOf("""
    conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini tox.toml noxfile.py
    .coveragerc jest.config.* jest.setup.* setupTests.* vitest.config.* vitest.setup.*
    vitest.workspace.* .mocharc* ava.config.* .taprc .nycrc* .c8rc* karma.conf.*
    playwright.config.* cypress.config.* phpunit.xml* phpunit.dist.xml .rspec *.runsettings
    nextest.toml CTestConfig.cmake CTestCustom.cmake junit-platform.properties testng.xml
""")
_DOCUMENTS = AnyOf("*.md *.rst *.txt *.html *.yaml *.yml *.json *.xml *.proto *.graphql")
_PROSE = AnyOf("README* CHANGELOG* LICENSE*")
_DOCS = AnyOf("""
    *.md *.markdown *.rst *.adoc README README.txt CHANGELOG CHANGELOG.txt CHANGES CHANGES.txt NEWS
    LICENSE LICENSE.txt LICENSE-* COPYING NOTICE AUTHORS CONTRIBUTORS
""")
_DOCS_IN_THEIR_FOLDER = AnyOf("*.txt *.mdx *.html *.css *.png *.jpg *.jpeg *.gif *.svg *.pdf")
_HOUSEKEEPING = AnyOf(".gitignore .gitattributes .gitkeep .mailmap .editorconfig CODEOWNERS")
_THEIR_FOLDERS = (".github/", ".vscode/", ".idea/")
# Besides the files that `toolchains.installs` knows.
_DEPENDENCIES = AnyOf("""
    *requirements*.txt *requirements*.in constraints*.txt Pipfile environment.y*ml *.lock bun.lockb
    bunfig.toml deno.json* Gemfile *.gemspec composer.json mix.exs pom.xml *.gradle *.gradle.kts
    *.versions.toml *.csproj *.fsproj Directory.Packages.props packages.lock.json pubspec.yaml
    Package.swift Package.resolved .gitmodules
""")


def is_about_tests(path: str) -> bool:
    return is_test(path) or is_settings(path)


def is_test(path: str) -> bool:
    """Fixtures and snapshots count too, since they say what a test expects."""
    *folders, name = path.split("/")
    if _PROSE.match(name) or _SETTINGS.match(name) or folders[:1] == [".github"]:
        return False
    # A folder of this name can also hold an API's specification.
    is_spec = bool({"spec", "specs"} & {*folders}) and (
        "fixtures" in folders or not _DOCUMENTS.match(name)
    )
    return is_spec or bool(_TESTS.match(name)) or any(map(_FOLDERS.match, folders))


def is_settings(path: str) -> bool:
    return bool(_SETTINGS.match(posixpath.basename(path)))


def is_docs(path: str) -> bool:
    *folders, name = path.split("/")
    is_in_docs = bool({"doc", "docs"} & {*folders})
    return bool(_DOCS.match(name) or (is_in_docs and _DOCS_IN_THEIR_FOLDER.match(name)))


def is_housekeeping(path: str) -> bool:
    """Whether the file is only for git, an editor or the forge, so that no test could need it."""
    return bool(_HOUSEKEEPING.match(posixpath.basename(path))) or path.startswith(_THEIR_FOLDERS)


def is_dependency(path: str) -> bool:
    """Whether the file lists dependencies, or is part of a copy of one."""
    *folders, name = path.split("/")
    if folders[-1:] == ["requirements"] and name.endswith((".txt", ".in")):
        return True
    return folders[:1] == ["vendor"] or "node_modules" in folders or bool(_DEPENDENCIES.match(name))


def words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text)) | set(re.findall(r"\w[\w:-]*\w", text))
