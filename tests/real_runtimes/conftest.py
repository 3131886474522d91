import os
import tempfile
from pathlib import Path

import pytest
from helpers import NPM_PROGRAMS, lacking, need
from lab import opened


@pytest.fixture
def lab():
    need("tmux", "unshare", "nsenter", "ip", "node")
    if os.getuid() != 0 or not NPM_PROGRAMS.is_dir():
        lacking("the real runtimes need root, for a network namespace, and `tests/run --all`")
    # Not in /tmp, which Codex's sandbox lets every command write.
    with (
        tempfile.TemporaryDirectory(dir="/var/tmp") as folder,
        opened(Path(folder).resolve()) as lab,
    ):
        yield lab
