"""Running actions: their dialogs, their calls, and what they are doing."""

import asyncio
import subprocess
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, TypeVar

from textual.app import App

from agenthome.cli import background
from agenthome.cli.dashboard.dialogs import Dialog, Prompt, Question, Waiting
from agenthome.cli.formatting import Span
from agenthome.cli.invocation import attach_environment
from agenthome.errors import AgenthomeError, FailedError
from agenthome.results.agents import AgentSummary
from agenthome.results.progress import Event
from agenthome.team import Team
from agenthome.util.text import cut

P = ParamSpec("P")
T = TypeVar("T")

_MAX_OUTPUT_LINES, _MAX_TEXT = 20, 2000
_SECONDS_TO_DROP_KEYS = 0.1


class ActiveJobs:
    """What all the actions in progress share."""

    def __init__(self, app: App[Any], folder: str, on_change: Callable[[], object]) -> None:
        self.app, self.folder, self.on_change = app, folder, on_change
        self.doing: dict[Job, str] = {}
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


class _Declined(Exception):
    """The person closed one of an action's dialogs, which ends the action."""


class Job:
    """One action in progress."""

    def __init__(self, jobs: ActiveJobs, agent: AgentSummary, commit_shown: str | None) -> None:
        self.agent, self.name = agent, agent.name
        self.commit_shown = commit_shown
        """A verdict is for the diff on the screen, even if the agent has committed again since."""
        self._jobs = jobs
        self._typed: dict[str, str] = {}
        self._notices: list[Span] = []

    async def perform(self, action: Callable[["Job"], Awaitable[str]]) -> None:
        jobs = self._jobs
        jobs.outcome = ""
        try:
            said = await action(self)
        except _Declined:
            said = ""
        except AgenthomeError as error:
            jobs.drafts |= self._typed
            await jobs.show(Question([*_refusal(error), *self._notices]))
            return
        jobs.outcome = said or jobs.outcome
        jobs.on_change()
        if self._notices:
            await jobs.show(Question([(said or self.name, "bold"), *self._notices]))

    async def choose(self, question: str, detail: str, **choices: str) -> str:
        """Returns the key that was pressed. `choices` say what each key does."""
        return await self._answer(Question([(question, "bold"), (f"\n{detail}", "")], choices))

    async def ask(self, title: str, verb: str) -> str:
        text = await self._answer(Prompt(title, verb, self._jobs.drafts.pop(title, "")))
        self._typed[title] = text
        return text

    async def _answer(self, dialog: Dialog) -> str:
        if answer := await self._jobs.show(dialog):
            return answer
        raise _Declined

    async def call(
        self,
        verb: str,
        method: Callable[Concatenate[Team, P], T],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Call a method of `Team`. Meanwhile, the screen shows `verb` and the agent's name."""
        jobs, doing = self._jobs, f"{verb} {self.name}"

        async def on_progress(event: Event) -> None:
            if event.kind in ("warning", "note") and not event.is_temporary:
                self._notices.append((f"\n\n{event.kind}: {cut(event.message, _MAX_TEXT)}", ""))
            jobs.doing[self] = f"{doing}: {event.message}"
            jobs.on_change()

        jobs.doing[self] = f"{doing}…"
        jobs.on_change()
        try:
            return await background.call(jobs.folder, on_progress, method, *args, **kwargs)
        finally:
            del jobs.doing[self]
            jobs.on_change()

    async def attach(self) -> None:
        """What is typed meanwhile is meant for the agent, so it must not count as keys."""
        app, waiting = self._jobs.app, Waiting(f"Attaching to {self.name}")
        asking = asyncio.create_task(self.call("Attaching to", Team.attach_command, self.name))

        def give_up(_: object) -> None:
            asking.cancel()

        async with self._jobs.one_dialog:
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


def _refusal(error: AgenthomeError) -> list[Span]:
    output = str(error.details.get("output", "")).splitlines()[-_MAX_OUTPUT_LINES:]
    quoted = "".join(f"\n| {cut(line.expandtabs(4), 200)}" for line in output)
    return [
        (cut(error.message, _MAX_TEXT), "bold red"),
        (f"\n\n{cut(error.hint, _MAX_TEXT)}", ""),
        (f"\n{quoted}" if quoted else "", "dim"),
    ]
