import os

import pytest
from helpers import sh, write

from agenthome.util import files


@pytest.mark.parametrize("folders", [1, 2 * os.cpu_count() + 1, 600])
@pytest.mark.parametrize("change", ["echo >> d0/f", "echo >> .hidden", "rm .hidden", "rm -r d0"])
def test_any_change_is_found_however_the_search_is_shared_out(tmp_path, folders, change):
    root, marker = tmp_path / "root", tmp_path / "marker"
    write(root, {".hidden": "x", **{f"d{number}/f": "x" for number in range(folders)}})
    marker.touch()
    files.next_tick(tmp_path)
    assert files.is_untouched(marker, root)
    sh(root, change)
    assert not files.is_untouched(marker, root)
