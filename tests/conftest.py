"""Every test gets a temporary HOME, its own tmux socket, and real git repos."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import gitea_server
import pytest
from helpers import REAL_HOME, commit, git, lacking, make_repo, need, run, sh
from hypothesis import settings
from leases import LEASE

from agenthome import Team

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")
# A shell starts a background job with SIGINT ignored, which a test's processes would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
if sys.platform == "darwin":
    # A socket's path has at most 103 bytes there, and the usual TMPDIR would take half of them.
    tempfile.tempdir = "/tmp"

KEPT = ("PATH", "CI", "PYTEST_", "PIP_", "SSL_", "NODE_EXTRA_", "REQUESTS_", "LANG")
GIT_CONFIG = """\
[user]
name = Lead
email = lead@example.com
[init]
defaultBranch = main
[protocol "file"]
allow = always
[maintenance]
auto = false
"""


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the tests marked `slow`")
    parser.addoption("--update-snapshots", action="store_true", help="accept what is shown now")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--all"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


@pytest.hookimpl(wrapper=True)
def pytest_xdist_auto_num_workers():
    return (yield) + 1  # Some tests mostly wait.


def ours_in_real_home():
    folders = (REAL_HOME / ".config/agenthome", REAL_HOME / ".local/state/agenthome")
    return [path for folder in folders for path in folder.rglob("*")]


def use_new_home(monkeypatch, home):
    for name in [name for name in os.environ if not name.startswith(KEPT)]:
        monkeypatch.delenv(name)
    home.mkdir()
    (home / ".gitconfig").write_text(GIT_CONFIG)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    before = ours_in_real_home()
    use_new_home(monkeypatch, tmp_path / "user")
    sockets = tempfile.mkdtemp(prefix="tmux")  # A socket's path must be short.
    monkeypatch.setenv("SHELL", "/bin/sh")  # tmux would take the account's, which may be nologin.
    monkeypatch.setenv("TMUX_TMPDIR", sockets)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)
    tmux = shutil.which("tmux")
    yield
    for socket in Path(sockets).glob("*/*"):
        subprocess.run([tmux, "-S", socket, "kill-server"], capture_output=True)
    shutil.rmtree(sockets)
    assert ours_in_real_home() == before


@pytest.fixture(scope="session")
def template_repo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("template")
    with pytest.MonkeyPatch.context() as monkeypatch:
        use_new_home(monkeypatch, folder / "user")
        repo = make_repo(folder / "project")
    for sample in repo.glob(".git/hooks/*.sample"):
        sample.unlink()
    return repo


@pytest.fixture
def repo(tmp_path, template_repo):
    copy = shutil.copytree(template_repo, tmp_path / "project")
    git(copy, "update-index", "--refresh")  # Or plumbing would take each copied file for changed.
    return copy


@pytest.fixture
def small_disk(tmp_path):
    need("mount")
    disk = tmp_path / "disk"
    disk.mkdir()
    if run(
        disk.parent, "mount", "-t", "tmpfs", "-o", "size=8m", "none", disk, status=None
    ).returncode:
        lacking("mounting a small filesystem needs root")
    yield disk
    run(disk.parent, "umount", "--lazy", disk)


@pytest.fixture
def events():
    return []


@pytest.fixture
def team(repo, events):
    return Team.open(repo, progress=events.append)


@pytest.fixture
def ana(team):
    return team.add("ana")


@pytest.fixture(params=["checkout", pytest.param("spare", marks=pytest.mark.slow)])
def source(request, team):
    """Runs a test twice: with worktrees checked out on demand, and with spares."""
    if request.param == "spare":
        team.fill_spares(1)
    return request.param


@pytest.fixture
def node_project(repo):
    need("node")
    commit(repo, {"sum/index.js": "module.exports = 3", "check.js": "require('sum')"})
    sh(repo, "mkdir node_modules; ln -s ../sum node_modules/sum")
    return repo


@pytest.fixture
def leased(repo):
    commit(repo, {"agent-lease.json": json.dumps(LEASE)})


@pytest.fixture
def origin(repo, tmp_path):
    """A bare remote, on no forge."""
    git(tmp_path, "clone", "-q", "--bare", repo, "origin.git")
    git(repo, "remote", "add", "origin", tmp_path / "origin.git")
    git(repo, "fetch", "-q")
    git(repo, "branch", "-qu", "origin/main")
    return tmp_path / "origin.git"


@pytest.fixture
def elsewhere(origin, tmp_path):
    """Someone else's clone of that remote."""
    git(tmp_path, "clone", "-q", origin, "elsewhere")
    return tmp_path / "elsewhere"


@pytest.fixture
def hub(request, repo, tmp_path):
    """A stand-in for GitHub, as the repo's `origin`."""
    import github_server  # Its libraries are slow to import.

    with github_server.serving(repo, tmp_path, getattr(request, "param", "api.github.com")) as hub:
        yield hub


@pytest.fixture(scope="session")
def gitea():
    with gitea_server.serving() as server:
        yield server


@pytest.fixture
def project(gitea, repo):
    return gitea_server.Project(gitea, repo)
