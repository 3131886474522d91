import pytest
from helpers import deliver


@pytest.fixture
def delivered(hub, team, ana):
    return deliver(team, "ana", {"a": "a"}, "Add a")


@pytest.fixture
def submitted(team, delivered):
    return team.submit("ana")


@pytest.fixture
def pulled(team):
    """Pulls, and returns what became of the one pull request."""
    return lambda: team.pull().submitted[0]
