"""Each way to install gives a working agenthome. These need a package index."""

import shutil
import sys

import pytest
from helpers import ROOT, branches, git, make_repo, run
from manual import Page

pytestmark = pytest.mark.slow
TEAM = ["coordinator", "developer-1", "developer-2", "main", "reviewer"]


@pytest.fixture
def clone(tmp_path):
    """The checkout's tracked files as they are now, in a repo of their own."""
    paths = [path for path in git(ROOT, "ls-files").splitlines() if (ROOT / path).is_file()]
    return make_repo(tmp_path / "clone", files={path: (ROOT / path).read_bytes() for path in paths})


@pytest.fixture(scope="module")
def pipx(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pipx")
    run(folder, sys.executable, "-m", "venv", ".")
    run(folder, "bin/pip", "install", "-q", "pipx")
    return folder / "bin/pipx"


def test_trying_it_in_a_bare_clone(clone):
    Page("README.md", clone).run("python3 -m venv")
    assert branches(clone) == TEAM
    assert git(clone, "status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("README.md", "pipx install ."),
        ("README.md", "pipx install git+URL"),
        ("docs/guides/first-task.md", "pipx install path/to/agenthome"),
    ],
)
def test_pipx(name, command, pipx, clone, repo, tmp_path, monkeypatch):
    monkeypatch.setenv("PIPX_BIN_DIR", str(tmp_path / "bin"))
    replace = {"URL": clone.as_uri(), "path/to/agenthome": clone, "pipx ": f"{pipx} "}
    Page(name, clone, replace).run(command)
    shutil.rmtree(clone)
    run(repo, tmp_path / "bin/agenthome", "team", "create")
    assert branches(repo) == TEAM


def test_a_built_wheel(clone, repo, tmp_path):
    run(tmp_path, sys.executable, "-m", "venv", "venv")
    run(tmp_path, "venv/bin/pip", "wheel", "-q", "--no-deps", clone)
    shutil.rmtree(clone)
    run(tmp_path, "venv/bin/pip", "install", "-q", *tmp_path.glob("agenthome-*.whl"))
    run(repo, tmp_path / "venv/bin/agenthome", "team", "create")
    assert branches(repo) == TEAM
