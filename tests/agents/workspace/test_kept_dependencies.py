"""A landing check reuses the last one's dependencies only if they cannot be stale."""

import json
import os
import shutil

import pytest
from helpers import NPM_PROGRAMS, commit, configure, need, raises, said, script, sh, write

from agenthome import Team


def settings(repo, setup, check, more=""):
    commands = f"hooks.setup = '''{setup}'''\nland.check = '''{check}'''"
    configure(repo, f"setup_inputs = ['deps.lock']\n{commands}\n{more}")


@pytest.fixture
def reuses(team, ana, events):
    """Lands a change. Returns whether `setup` was skipped."""

    def land(files=None):
        sh(ana.worktree, "git merge -q main")
        commit(ana.worktree, files or {"src/app.py": os.urandom(4).hex()})
        events.clear()
        team.land("ana")
        return "setup is skipped" in said(events, "note")

    return land


@pytest.mark.parametrize("copy", ["cp", "cp -n"])
def test_code_that_setup_generates_is_never_reused(team, repo, ana, reuses, copy):
    commit(repo, {"schema": "good"})
    setup = f"mkdir -p node_modules; {copy} schema node_modules/"
    settings(repo, setup, "grep good node_modules/schema")
    reuses()
    with raises(1, "check_failed"):
        reuses({"schema": "broken"})


def node_project(repo, monkeypatch, manager="npm", **package):
    monkeypatch.setenv("PATH", f"{NPM_PROGRAMS}{os.pathsep}{os.environ['PATH']}")
    need(manager)
    package = {"name": "app", "dependencies": {"ms": "2.1.3"}, **package}
    write(repo, {"package.json": json.dumps(package), "lib/package.json": '{"name": "lib"}'})
    sh(repo, f"{manager} install; git add -A; git commit -qm Lock")


@pytest.mark.slow
def test_a_land_keeps_the_dependencies_and_nothing_else(team, repo, reuses, tmp_path, monkeypatch):
    node_project(repo, monkeypatch)
    leftovers = "node_modules/cached build/out loose ../in-home"
    is_clean = f"for f in {leftovers}; do test ! -e $f || exit 1; done"
    check = f"test -e node_modules/ms && {is_clean} && mkdir build && touch {leftovers}"
    settings(repo, "npm ci --no-audit", check)
    assert [reuses(), reuses(), reuses()] == [False, True, True]
    assert not reuses({"deps.lock": "2"})
    assert not reuses({".npmrc": "fund=false"})
    write(tmp_path, {"user/.npmrc": "fund=false"})
    assert not reuses()
    script(tmp_path / "user/bin/node", f'exec {shutil.which("node")} "$@"')
    monkeypatch.setenv("PATH", f"{tmp_path}/user/bin{os.pathsep}{os.environ['PATH']}")
    assert not reuses()
    (kept,) = tmp_path.glob("project-agents/agenthome-landing-*/kept")
    write(kept, {"node_modules/cached": ""})
    assert not reuses()
    sh(tmp_path, "cp -a project copy")
    Team.open(tmp_path / "copy").gc()
    assert len(list(tmp_path.glob("project-agents/agenthome-landing-*/kept"))) == 1
    team.gc()
    assert list(tmp_path.glob("project-agents/agenthome-landing-*")) == []


@pytest.mark.slow
@pytest.mark.parametrize("manager", ["pnpm", "yarn"])
def test_other_node_installs_are_reused(repo, reuses, monkeypatch, manager):
    node_project(repo, monkeypatch, manager, scripts={"test": "test -e node_modules/ms/index.js"})
    settings(repo, f"{manager} install --frozen-lockfile", f"{manager} test")
    assert [reuses(), reuses()] == [False, True]


def shout(path):
    """A check that fails if it has run on this file before. It keeps the size and the time."""
    change = f"cp -p {path} was && tr a-z A-Z < was > {path} && touch -r was {path}"
    return f"grep -q return {path} && {change}"


@pytest.mark.slow
def test_a_check_cannot_change_the_store_that_pnpm_installs_from(repo, reuses, monkeypatch):
    node_project(repo, monkeypatch, "pnpm")
    settings(repo, "pnpm install --frozen-lockfile", shout("node_modules/ms/index.js"))
    assert [reuses(), reuses()] == [False, False]
    assert "return" in (repo / "node_modules/ms/index.js").read_text()


NODE_CASES = {
    "the check edits a package": {"check": shout("node_modules/ms/index.js")},
    "it starts something": {"more": "hooks.teardown = 'true'"},
    "an install script": {"package": {"scripts": {"postprepare": "cp -r src node_modules/"}}},
    "a file: dependency": {"package": {"dependencies": {"lib": "file:./lib"}}},
}


@pytest.mark.slow
@pytest.mark.parametrize("name", NODE_CASES)
def test_npm_ci_runs_for_each_land_if_it_must(repo, reuses, monkeypatch, name):
    case = NODE_CASES[name]
    node_project(repo, monkeypatch, **case.get("package", {}))
    settings(repo, "npm ci --no-audit", case.get("check", "true"), case.get("more", ""))
    assert [reuses(), reuses()] == [False, False]


PYPROJECT = """[project]
name = "app"
version = "1"
requires-python = ">=3.11"
dependencies = ["six==1.17.0"]
scripts.app = "app:main"
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
"""
IMPORTS = ".venv/bin/python -c 'import app, six'"
PYTHON_CASES = {
    "uv": (True, "uv sync --locked", IMPORTS, ""),
    "poetry": (True, "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install", IMPORTS, ""),
    "the check edits a package": (False, "uv sync --frozen", shout(".venv/lib/*/*/six.py"), ""),
    "it copies a file": (
        False,
        "uv sync --frozen",
        "cmp src/app.py .venv/lib/*/*/copied.py",
        "tool.hatch.build.targets.wheel.force-include = {'src/app.py' = 'copied.py'}\n",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", PYTHON_CASES)
def test_a_virtualenv_is_reused_if_it_only_points_to_the_source(repo, reuses, name):
    is_reused, setup, check, more = PYTHON_CASES[name]
    manager = "poetry" if name == "poetry" else "uv"
    need(manager)
    write(repo, {"pyproject.toml": more + PYPROJECT, "app/__init__.py": ""})
    sh(repo, f"{manager} lock; git add -A; git commit -qm Lock")
    settings(repo, setup, check.replace("> .venv/lib/*/*/six.py", "> $(ls .venv/lib/*/*/six.py)"))
    assert [reuses(), reuses()] == [False, is_reused]
    if name == "uv":
        assert not reuses({"other/__init__.py": ""})


@pytest.mark.slow
def test_removing_a_file_that_the_install_needs_fails_the_check(team, repo, ana, reuses):
    need("uv")
    project = PYPROJECT.replace("[build-system]", "readme = 'docs/about.md'\n[build-system]")
    write(repo, {"pyproject.toml": project, "app/__init__.py": "", "docs/about.md": "x"})
    sh(repo, "uv lock; git add -A; git commit -qm Lock")
    settings(repo, "uv sync --frozen", IMPORTS)
    reuses()
    sh(ana.worktree, "git rm -q docs/about.md; git commit -qm Tidy")
    with raises(1, "check_failed", "setup"):
        team.land("ana")


@pytest.mark.slow
def test_a_proof_leaves_the_kept_dependencies_alone(team, repo, ana, reuses, monkeypatch):
    node_project(repo, monkeypatch)
    check = "cat test/* | sh -e || { touch node_modules/ms/index.js; false; }"
    settings(repo, "npm ci --no-audit", check)
    reuses({"test/a": "true\n"})
    commit(ana.worktree, {"b": "", "test/b": "test -e b\n"})
    assert team.land("ana", prove=True).evidence == "proven"
    assert reuses()
