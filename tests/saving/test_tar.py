import os
import tarfile

import pytest
from helpers import (
    raises,
    run,
    write,
)

from agenthome.saving import tar


@pytest.mark.parametrize("data_at", [(), (5_000_001, 20 << 30), (0, (64 << 30) - 4)])
def test_a_sparse_file_stays_sparse(team, repo, ana, tmp_path, data_at):
    name = "build/" + "é" * 100
    write(ana.worktree, {name: ""})
    with (ana.worktree / name).open("wb") as file:
        file.truncate(64 << 30)
        for position in data_at:
            os.pwrite(file.fileno(), b"data", position)
    archive = team.retire("ana").archive / "worktree.tar"
    team.restore("ana")
    run(tmp_path, "tar", "-xf", archive)
    assert archive.stat().st_size < 1 << 20
    for copy in (ana.worktree / name, tmp_path / "worktree" / name):
        assert copy.stat().st_size == 64 << 30 and copy.stat().st_blocks < 2000
        with copy.open("rb") as file:
            assert all(os.pread(file.fileno(), 4, position) == b"data" for position in data_at)
    with tarfile.open(archive) as tar:
        assert f"worktree/{name}" in tar.getnames()


@pytest.mark.parametrize(
    "entries",
    [
        [("home/../outside", tarfile.REGTYPE)],
        [("/etc/outside", tarfile.REGTYPE)],
        [("home/link", tarfile.SYMTYPE), ("home/link/outside", tarfile.REGTYPE)],
        [("home/a", tarfile.DIRTYPE), ("home/a", tarfile.SYMTYPE), ("home/a/b", tarfile.REGTYPE)],
        [("home/hard", tarfile.LNKTYPE)],
    ],
)
def test_a_tar_from_a_host_may_not_reach_outside_its_folder(tmp_path, entries):
    with tarfile.open(tmp_path / "home.tar", "w") as archive:
        for name, kind in entries:
            member = tarfile.TarInfo(name)
            member.type = kind
            archive.addfile(member)
    with raises(4, "damaged_archive", entries[-1][0]):
        tar.check(tmp_path / "home.tar")
