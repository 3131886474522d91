"""Finding every toolchain in a project, and choosing which of them run its tests."""

import posixpath
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from agenthome.git import objects
from agenthome.git.runner import git
from agenthome.git.status import LINK, SUBMODULE, index_entries
from agenthome.project.config import load
from agenthome.project.toolchains import cargo, go, jvm, node, others, python, recipes, ruby
from agenthome.project.toolchains.definition import Folder, Toolchain, in_folder


class _Language(NamedTuple):
    detect: Callable[[Folder], Toolchain | None]
    names: tuple[str, ...]
    """Those of the toolchains that `detect` can give."""
    manifests: tuple[str, ...]
    """The files that mark a project below the top."""
    lock_files: tuple[str, ...] = ()


# To add a toolchain, write its `detect` in a file of its own, and give it a line here.
_LANGUAGES = (
    _Language(python.detect, python.NAMES, python.MANIFESTS, ("uv.lock", "poetry.lock")),
    _Language(node.detect, node.NAMES, node.MANIFESTS, tuple(node.LOCK_FILES)),
    _Language(cargo.detect, ("Cargo",), ("Cargo.toml",), ("Cargo.lock",)),
    _Language(go.detect, ("Go",), ("go.mod",), ("go.mod",)),
    _Language(jvm.detect, ("Maven", "Gradle"), jvm.MANIFESTS),
    _Language(ruby.detect, ("Bundler",), ("Gemfile",)),
    _Language(others.mix, ("Mix",), ("mix.exs",)),
    _Language(others.composer, ("Composer",), ("composer.json",)),
    # These two have a manifest in many folders of one project.
    _Language(others.dotnet, (".NET",), ()),
    _Language(others.cmake, ("CMake",), ()),
)
# Only a project with no other tests is searched for these below its top.
_LAST_RESORTS = (
    _Language(others.cmake, (), ("CMakeLists.txt",)),
    _Language(recipes.detect, (), recipes.FILES),
)
_DEEPEST = 3


def find(checkout: Path) -> list[Toolchain]:
    """The toolchains that a checkout's tracked files show. A broken manifest is an error."""
    absent = set(git(checkout, "ls-files", "--deleted", "-z").fields)
    modes = {e.path: e.mode for e in index_entries(checkout) if e.path not in absent}
    read = cache(lambda name: load.read_text(checkout / name))
    return _find(Folder(checkout, None, modes, read, is_strict=True))


def find_in_commit(repo: Path, commit: str) -> list[Toolchain]:
    """The toolchains that a commit shows. A broken manifest counts as an empty one."""
    entries = objects.entries(repo, commit)

    @cache
    def read(name: str, links_left: int = 4) -> str:
        entry = entries.get(name)
        if entry is None or entry.mode == SUBMODULE or not links_left:
            return ""
        text = load.decode(objects.content(repo, entry.id), name)
        if entry.mode == LINK:
            target = posixpath.normpath(posixpath.join(posixpath.dirname(name), text))
            return read(target, links_left - 1)
        return text

    return _find(Folder(repo, commit, {name: entry.mode for name, entry in entries.items()}, read))


def passed_over(checkout: Path, found: list[Toolchain]) -> list[str]:
    """Manifests at the top, or one folder down, that no toolchain in `found` accounts for."""
    paths = (p.relative_to(checkout) for p in (*checkout.glob("*"), *checkout.glob("[!.]*/*")))
    on_disk = Folder(checkout, None, dict.fromkeys(map(str, paths), ""), str)
    manifests = []
    for language in _LANGUAGES:
        covered = {toolchain.folder for toolchain in found if toolchain.name in language.names}
        if "" not in covered:
            left = {"", *on_disk.projects(language.manifests)} - covered
            there = on_disk.matching(*language.manifests, *(f"*/{n}" for n in language.manifests))
            manifests += [name for name in there if posixpath.dirname(name) in left]
    return sorted(manifests)


def _find(top: Folder) -> list[Toolchain]:
    found = _candidates(top)
    if not _have_tests(found):
        return found
    # A check that fails for lack of tests would stop the work that other toolchains do test.
    return [t.replace(check=None) if t.needs_tests and not t.has_tests else t for t in found]


def _candidates(top: Folder) -> list[Toolchain]:
    at_top = [language.detect(top) for language in _LANGUAGES]
    recipe = recipes.detect(top)
    # Deep in a project that has tests of its own, another project is a tool or a binding.
    depth = 1 if recipe or _have_tests(at_top) else _DEEPEST
    found = []
    for language, toolchain in zip(_LANGUAGES, at_top, strict=True):
        if toolchain:
            found.append(toolchain)
        if not (toolchain and toolchain.has_tests and toolchain.tests_projects_below):
            found += _below(top, language, depth, if_locked=toolchain is None)
    if not _have_tests(found):
        found += filter(None, [python.without_manifest(top), node.without_script(top)])
    if recipe:
        return _with_recipe(top, found, recipe)
    for language in _LAST_RESORTS:
        if not _have_tests(found):
            found += _below(top, language, depth, if_locked=False)
    return found


def _have_tests(toolchains: Iterable[Toolchain | None]) -> bool:
    return any(toolchain and toolchain.has_tests for toolchain in toolchains)


def _below(top: Folder, language: _Language, depth: int, *, if_locked: bool) -> Iterator[Toolchain]:
    """The projects below that have tests or, with `if_locked`, a lock file one level down."""
    tested: tuple[str, ...] = ()
    for name in top.projects(language.manifests):
        if name.count("/") >= depth or name.startswith(tested):
            continue
        folder = top.below(name)
        is_locked = if_locked and "/" not in name and folder.first(*language.lock_files)
        # Without a lock file it may be a template, whose manifest need not be valid.
        toolchain = language.detect(folder if is_locked else folder.replace(is_strict=False))
        if toolchain and (toolchain.has_tests or is_locked):
            yield _run_from_top(toolchain, name)
        if toolchain and toolchain.has_tests:
            tested += (f"{name}/",)


def _with_recipe(top: Folder, found: list[Toolchain], recipe: Toolchain) -> list[Toolchain]:
    """Add `make test` or `just test`, so that no test runs twice."""
    if any(t.name in python.NAMES and t.setup and not t.folder for t in found):
        recipe = recipe.replace(check=f"{python.IN_VENV} {recipe.check}")
    named = [toolchain for toolchain in found if toolchain.has_tests and not toolchain.is_guess]
    wrapped = [toolchain for toolchain in named if recipes.wraps(top, recipe, toolchain)]
    if wrapped and not recipes.is_run_by_ci(top, recipe):
        return found  # Their own commands need nothing but `setup`. A recipe may need more.
    kept = [toolchain for toolchain in named if toolchain not in wrapped]
    rest = (t if t in kept else t.replace(check=None, has_tests=False) for t in found)
    return [*(toolchain for toolchain in rest if toolchain.setup or toolchain.check), recipe]


def _run_from_top(toolchain: Toolchain, folder: str) -> Toolchain:
    return toolchain.replace(
        folder=folder,
        evidence=f"{folder}/{toolchain.evidence}",
        setup=toolchain.setup and in_folder(folder, toolchain.setup),
        inputs=tuple(f"{folder}/{path}" for path in toolchain.inputs),
        check=toolchain.check and in_folder(folder, toolchain.check),
    )
