"""The socket through which `ssh` commands share a connection."""

import os
import re
import shutil
from pathlib import Path

import pytest
from helpers import lacking, need, run, script

from agenthome.hosts.kinds import ssh
from agenthome.project import locate, ssh_sockets
from agenthome.project.context import Context
from agenthome.sessions.confinement import policy

# While it sets the socket up, ssh adds a dot and 16 random characters to the name.
SUFFIX = 17


@pytest.fixture
def socket_path(tmp_path, monkeypatch):
    """Asks ssh which socket it would use. That connects to nothing."""
    need("ssh")
    script(tmp_path / "bin/ssh", f'exec {shutil.which("ssh")} -F none "$@"')
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")

    def ask():
        target = f"{'user' * 8}@{'long.' * 20}invalid"
        options = [f"-o{option}" for option in ssh._sharing(target)]
        shown = run(tmp_path, "ssh", "-G", *options, target).stdout
        found = re.search(r"^controlpath (.*)", shown, re.MULTILINE)
        return Path(found[1]) if found else None

    return ask


def test_it_is_short_and_private_whatever_the_users_folders(socket_path, tmp_path, monkeypatch):
    (long := tmp_path / ("100% long " * 20)).mkdir()
    for name in ("HOME", "TMPDIR", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(long))
    path = socket_path()
    assert len(bytes(path)) + SUFFIX + len(str(2**32)) < 104  # With room for any user's id.
    assert (path.parent.stat().st_uid, path.parent.stat().st_mode & 0o777) == (os.geteuid(), 0o700)


@pytest.mark.parametrize("fault", ["open", "link", "file", "another's"])
def test_nothing_is_shared_through_a_folder_that_is_not_private(
    socket_path, tmp_path, monkeypatch, fault
):
    monkeypatch.setattr(ssh_sockets, "_PARENT", tmp_path)
    folder = socket_path().parent
    if fault == "open":
        folder.chmod(0o770)
    elif fault == "link":
        folder.symlink_to(folder.rename(tmp_path / "elsewhere"))
    elif fault == "file":
        folder.rmdir()
        folder.touch(0o600)
    elif os.geteuid() == 0:
        os.chown(folder, 12345, 12345)
    else:
        lacking("giving a folder away needs root")
    assert socket_path() is None


def test_it_is_hidden_from_a_confined_agent(socket_path, repo, ana):
    hidden = policy.control_sockets(Context(locate.locate(repo)).agent("ana"), os.environ)
    assert hidden[socket_path().parent.resolve()] == "hide"
