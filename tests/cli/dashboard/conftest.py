import pytest

from agenthome.cli.dashboard import panes
from agenthome.team.overview import freshness, watch


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(watch, "_SECONDS_BETWEEN_LOOKS", 0.1)
    monkeypatch.setattr(freshness, "_SETTLE_NANOSECONDS", 100_000_000)
    monkeypatch.setattr(panes, "_LIVE_PAUSE", 0.1)
    monkeypatch.setattr(panes, "_QUIET_PAUSE", 0.2)
