import pytest
import scripted_worker
from helpers import need


@pytest.fixture
def workers(repo, tmp_path):
    """A function that makes the scripted worker the team's runtime."""
    need("tmux")
    return lambda settings="": scripted_worker.install(repo, tmp_path, settings)
