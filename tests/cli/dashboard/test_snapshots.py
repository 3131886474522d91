"""What the screen shows. `pytest --update-snapshots` writes the files again."""

import asyncio
import re
from contextlib import suppress
from pathlib import Path

import pytest
from dashboards import piloted
from helpers import commit, deliver, in_event_loop, write

from agenthome import Team

# What differs from one run to the next, with a stand-in of the same width.
VARYING = (
    r"\d{8}T\d{6}-[0-9a-f]{8}",
    r"\d{7}…[0-9a-f]{8}",
    r"\b[0-9a-f]{7,40}\b",
    r"[A-Z][a-z]{2} \d\d \d\d:\d\d:\d\d",
    r"\d{4}-\d\d-\d\d[T ][\d:.+]+",
)


@pytest.fixture
def busy_team(team, leased):
    team.add("ana")
    deliver(team, "ana", {"src/app.py": "one\n2\nthree\n"}, "Use digits where a number is meant")
    team.verify("ana")
    commit(team.add("bob").worktree, {"src/app.py": "one\nTWO\nthree\n"})
    write(team.add("cy").worktree, {"README.md": "outside the lease"})
    dee = team.add("dee")
    team.assign("dee", "Take card payments")
    Team.open(dee.home).block("Which provider?")
    team.add_task("List the products", id="catalog", checks=["pytest -q"])
    team.add_task("Add a cart", id="cart", after=["catalog"])


def masked(text):
    for pattern in VARYING:
        text = re.sub(pattern, lambda found: "#" * len(found[0]), text)
    return text


@pytest.fixture
def matches(request):
    async def compare(name, dashboard):
        """The layout settles over several frames, so this waits for the one in the file."""
        file = Path(__file__).with_name("snapshots") / f"{name}.txt"
        if request.config.getoption("--update-snapshots"):
            await asyncio.sleep(2)
            file.write_text(masked(dashboard.text()))
        with suppress(AssertionError):  # The next line shows the difference.
            await dashboard.until(lambda: masked(dashboard.text()) == file.read_text())
        assert masked(dashboard.text()) == file.read_text()

    return compare


@in_event_loop
async def test_each_view(repo, busy_team, matches):
    for size in ((80, 24), (160, 50)):
        await compare_each_view(repo, size, matches)


async def compare_each_view(repo, size, matches):
    name = "{}x{}".format(*size)
    async with piloted(repo, size) as dashboard:
        await dashboard.until(lambda: "bob" in dashboard.row("ana"))
        await dashboard.shows("broken", "printed nothing")
        await matches(f"agents-{name}", dashboard)
        await dashboard.press("down", "tab")
        await dashboard.shows("+2")
        await matches(f"diff-{name}", dashboard)
        await dashboard.press("L")
        await dashboard.shows("Land ana?")
        await matches(f"land-{name}", dashboard)
        await dashboard.press("n", "2")
        await dashboard.shows("pytest -q")
        await matches(f"backlog-{name}", dashboard)
        await dashboard.press("3")
        await dashboard.shows("queued")
        await matches(f"events-{name}", dashboard)


@in_event_loop
async def test_no_agents_and_the_keys(repo, matches):
    async with piloted(repo) as dashboard:
        await dashboard.press("L", "down", "tab", "enter")
        await dashboard.pilot.pause(0.2)  # Time for a dialog to open, which none should.
        await matches("empty", dashboard)
        await dashboard.press("question_mark")
        await dashboard.shows("Retire it")
        await matches("keys", dashboard)
