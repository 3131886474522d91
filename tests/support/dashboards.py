"""Driving the dashboard: in this process with Textual's pilot, or in a real tmux."""

import asyncio
import sys
import time
from contextlib import asynccontextmanager

from helpers import eventually, need, run

from agenthome.cli.dashboard.app import Dashboard


class Piloted:
    def __init__(self, pilot):
        self.pilot, self.press = pilot, pilot.press

    def text(self):
        strips = self.pilot.app.screen._compositor.render_strips()
        return "".join(f"{strip.text.rstrip()}\n" for strip in strips)

    def row(self, name):
        return next((line for line in self.text().split("\n") if line.startswith(f"{name} ")), "")

    async def until(self, test):
        deadline = time.monotonic() + 30
        while not test():
            assert time.monotonic() < deadline, self.text()
            await asyncio.sleep(0.05)

    async def shows(self, *words):
        await self.until(lambda: all(word in self.text() for word in words))


@asynccontextmanager
async def piloted(repo, size=(80, 24)):
    async with Dashboard(str(repo)).run_test(size=size) as pilot:
        dashboard = Piloted(pilot)
        await dashboard.until(
            lambda: "q quit" in dashboard.text() and "Loading" not in dashboard.text()
        )
        yield dashboard


class InTmux:
    """On a server of its own, as in a terminal that the agents' tmux knows nothing of."""

    def __init__(self, repo, *variables, size=(80, 24)):
        need("tmux")
        self._repo = repo
        command = ("env", "-u", "TMUX", *variables, sys.executable, "-m", "agenthome", "dashboard")
        self._tmux("new-session", "-d", "-x", size[0], "-y", size[1], *command)

    def _tmux(self, *args, **options):
        return run(self._repo, "tmux", "-u", "-L", "terminal", *args, **options).stdout

    def text(self, *flags):
        return self._tmux("capture-pane", "-p", *flags)

    def title(self):
        return self._tmux("display-message", "-p", "#{pane_title}")

    def press(self, *keys):
        self._tmux("send-keys", *keys)

    def shows(self, *words):
        try:
            eventually(lambda: all(word in self.text() for word in words), 60)
        except AssertionError:
            raise AssertionError(self.text()) from None

    def has_ended(self):
        return not self._tmux("list-panes", status=None)
