"""Running actions: their dialogs, their calls, and what they are doing."""

import asyncio
import subprocess
from collections.abc import Callable, Coroutine, Mapping
from typing import Any, TypeVar

from textual.app import App

from agenthome.cli import background
from agenthome.cli.common import attach_environment
from agenthome.cli.dashboard.actions import Action
from agenthome.cli.dashboard.dialogs import Choice, Dialog, Prompt, Waiting
from agenthome.cli.dashboard.widgets import Span
from agenthome.errors import AgenthomeError, FailedError
from agenthome.results.agents import AgentSummary
from agenthome.results.progress import Event
from agenthome.team import Team
from agenthome.util.text import cut

T = TypeVar("T")

_MAX_OUTPUT_LINES, _MAX_TEXT = 20, 2000
_SECONDS_TO_DROP_KEYS = 0.1


class Desk:
    """What all the actions in progress share."""

    def __init__(self, app: App[Any], folder: str, on_change: Callable[[], object]) -> None:
        self.app, self.folder, self.on_change = app, folder, on_change
        self.doing: dict[object, str] = {}
        self.outcome = ""
        """What the last action to end had to say."""
        self.drafts: dict[str, str] = {}
        """Text that was typed for an action that then failed, by its dialog's title."""
        self.one_dialog = asyncio.Lock()

    async def start(self, work: Coroutine[Any, Any, object]) -> None:
        """Run `work` in the background, but wait for any dialog that it opens straight away.

        Otherwise the first letters of a message that is typed quickly would count as keys.
        """
        self.app.run_worker(asyncio.create_task(work))
        await asyncio.sleep(0)
        if isinstance(self.app.screen, Dialog):
            await self.app.screen.takes_keys.wait()

    async def show(self, dialog: Dialog) -> str | None:
        """A refusal waits its turn, so that it does not cover a message that is being typed."""
        async with self.one_dialog:
            answer = asyncio.Future[str | None]()
            self.app.push_screen(dialog, answer.set_result)
            return await answer

    async def perform(self, action: Action, agent: AgentSummary, commit_shown: str | None) -> None:
        job = _Job(self, commit_shown)
        self.outcome = ""
        try:
            said = await action.run(job, agent)
        except AgenthomeError as error:
            self.drafts |= job.typed
            await self.show(Choice([*_refusal(error), *job.notices]))
            return
        self.outcome = said or self.outcome
        self.on_change()
        if job.notices:
            await self.show(Choice([(said or agent.name, "bold"), *job.notices]))


class _Job:
    """One action in progress. This is its `actions.Job`."""

    def __init__(self, desk: Desk, commit_shown: str | None) -> None:
        self._desk, self.commit_shown = desk, commit_shown
        self.typed: dict[str, str] = {}
        self.notices: list[Span] = []

    async def call(self, doing: str, work: Callable[[Team], T]) -> T:
        desk = self._desk

        async def on_progress(event: Event) -> None:
            if event.kind == "warning" or (event.kind == "note" and _is_lasting(event)):
                self.notices.append((f"\n\n{event.kind}: {cut(event.message, _MAX_TEXT)}", ""))
            desk.doing[self] = f"{doing}: {event.message}"
            desk.on_change()

        desk.doing[self] = f"{doing}…"
        desk.on_change()
        try:
            return await background.call(desk.folder, work, on_progress)
        finally:
            del desk.doing[self]
            desk.on_change()

    async def choose(self, question: str, detail: str, choices: Mapping[str, str]) -> str | None:
        return await self._desk.show(Choice([(question, "bold"), (f"\n{detail}", "")], choices))

    async def ask(self, title: str, verb: str) -> str | None:
        text = await self._desk.show(Prompt(title, verb, self._desk.drafts.pop(title, "")))
        self.typed |= {title: text} if text else {}
        return text

    async def hand_over(self, doing: str, command: Callable[[Team], list[str]]) -> None:
        """What is typed meanwhile is meant for that command, so it must not count as keys."""
        app, waiting = self._desk.app, Waiting(doing)
        asking = asyncio.create_task(self.call(doing, command))

        def give_up(_: object) -> None:
            asking.cancel()

        async with self._desk.one_dialog:
            app.push_screen(waiting, give_up)
            await asyncio.wait([asking])
            try:
                if not asking.cancelled():
                    _run_in_terminal(app, asking.result())
                    await asyncio.sleep(_SECONDS_TO_DROP_KEYS)
            finally:
                waiting.action_answer(None)


def _run_in_terminal(app: App[Any], argv: list[str]) -> None:
    with app.suspend():
        try:
            env = attach_environment(argv)
            done = subprocess.run(argv, env=env, stderr=subprocess.PIPE, errors="replace")
            why = done.stderr.strip() if done.returncode else ""
        except OSError as error:
            why = str(error)
    if why:
        raise FailedError("attach_failed", why, "Check that the agent is running, and try again.")


def _is_lasting(note: Event) -> bool:
    """A wait for a lock is over by the time that the action ends."""
    return not note.message.startswith("waiting for ")


def _refusal(error: AgenthomeError) -> list[Span]:
    output = str(error.details.get("output", "")).splitlines()[-_MAX_OUTPUT_LINES:]
    quoted = "".join(f"\n| {cut(line.expandtabs(4), 200)}" for line in output)
    return [
        (cut(error.message, _MAX_TEXT), "bold red"),
        (f"\n\n{cut(error.hint, _MAX_TEXT)}", ""),
        (f"\n{quoted}" if quoted else "", "dim"),
    ]
