import shutil

from helpers import (
    cli,
    sh,
)


def test_whoami_in_work_main_and_in_a_copy(team, tmp_path):
    cora = team.add("cora", "coordinator")
    assert sh(cora.home, "cd work-main; agenthome whoami").stdout.startswith("cora (coordinator)")
    shutil.copytree(cora.home, tmp_path / "copy", symlinks=True)
    assert "moved or copied" in cli(tmp_path / "copy", "whoami", status=3).stderr
