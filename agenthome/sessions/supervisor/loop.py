"""The supervisor's main loop."""

import os
import re
import signal
import subprocess
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from agenthome.errors import without_credentials
from agenthome.process import tracking
from agenthome.process.sandbox import mounts
from agenthome.runtimes import registry
from agenthome.runtimes.definition import Window
from agenthome.sessions import activity, conversation, launch, messages, saved_output, tmux, window
from agenthome.sessions.activity import Status
from agenthome.sessions.launch import Mode, Plan
from agenthome.sessions.supervisor import headless, tracker
from agenthome.sessions.supervisor.alerts import Alerts
from agenthome.sessions.supervisor.courier import Courier
from agenthome.state import events, task_store
from agenthome.state.context import Context
from agenthome.state.events import EventKind
from agenthome.util import files

_TICK_SECONDS = 0.25
_LOOK_SECONDS = 1.0
_SAVE_SECONDS = 2.0
# Linux updates a terminal's modification time only once in eight seconds.
_QUIET_SECONDS = 10
_QUIET_LOOK_SECONDS = 30
_MAX_DETAIL = 300


class Supervisor:
    def __init__(self, plan: Plan, launched: window.Launch, terminal_env: dict[str, str]) -> None:
        self._plan, self._launched, self._terminal_env = plan, launched, terminal_env
        self._context, self._record = Context(plan.place), plan.record
        self._adapter = registry.BUILT_IN[plan.record.runtime].adapter if plan.has_adapter else None
        self._started = time.time()
        self._status = Status("starting", task_store.now(), supervisor=launched.process)
        self._tracker = tracker.Tracker(plan.conversation, has_prompt=plan.has_prompt)
        self._courier = Courier(self._context, self._record, plan.messages)
        self._alerts = Alerts(self._context, self._record, self._guarded)
        self._reader: headless.Reader | None = None
        self._child: subprocess.Popen[bytes] | None = None
        self._process: tracking.ProcessId | None = None
        self._was_signalled = False
        self._prompts_seen = 0
        self._looked = self._saved = 0.0
        self._saved_text = self._last_full_screen = ""

    def run(self) -> int:
        """Returns the runtime's exit status, in the form that a shell gives."""
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, self._on_stop_signal)
        for number in (
            signal.SIGINT,
            signal.SIGQUIT,
        ):  # The terminal sends these to the runtime too.
            signal.signal(number, lambda *_: None)
        list(
            tracker.take_reports(task_store.inbox(self._context, self._record))
        )  # An earlier run's.
        while True:
            status = self._run_once()
            self._guarded(lambda: self._save_output(is_final=True))
            if status != 0 or not self._prepare_next_turn():
                break
        self._guarded(lambda: self._record_exit(status))
        self._alerts.finish()
        return status if status >= 0 else 128 - status

    def _on_stop_signal(self, number: int, frame: object) -> None:
        # When its terminal closes, only this process gets SIGHUP.
        if self._child and not self._was_signalled and number == signal.SIGHUP:
            self._child.send_signal(number)
        elif self._child and not self._was_signalled:
            self._child.terminate()
        self._was_signalled = True

    def _guarded(self, work: Callable[[], object]) -> None:
        """No failure here, such as a full disk, may end the agent or garble its screen."""
        try:
            work()
        except Exception:
            with suppress(Exception):
                log = self._context.state_folder(self._record) / "logs/supervisor.log"
                files.write(log, self._context.masked(traceback.format_exc()), 0o600)

    def _run_once(self) -> int:
        command, is_headless = self._plan.command, self._plan.mode.headless
        try:
            child = self._child = subprocess.Popen(
                command.argv,
                cwd=command.cwd,
                env={**command.env, **self._terminal_env, "PWD": str(command.cwd)},
                stdin=subprocess.DEVNULL if is_headless else None,
                stdout=subprocess.PIPE if is_headless else None,
            )
        except OSError as error:
            print(f"agenthome: cannot run {command.argv[0]}: {error.strerror}", flush=True)
            return 127
        self._process = tracking.identify(child.pid)
        threads = [threading.Thread(target=child.wait, daemon=True)]
        if child.stdout and self._adapter:
            denied = self._reader.denied if self._reader else []
            self._reader = headless.Reader(self._context, self._record, self._adapter, denied)
            threads.append(
                threading.Thread(target=self._reader.read, args=[child.stdout], daemon=True)
            )
        for thread in threads:
            thread.start()
        while threads[0].is_alive():
            self._guarded(self._tick)
            threads[0].join(_TICK_SECONDS)
        threads[-1].join(2)  # A process that the runtime left may keep the pipe open.
        self._guarded(self._look)
        # No hook confirms these prompts. If the run failed, the next start has its messages again.
        has_read_prompt = not self._reader.error if self._reader else self._adapter is None
        if child.returncode == 0 and has_read_prompt and not self._was_signalled:
            self._guarded(self._courier.confirm)
        return child.returncode

    def _prepare_next_turn(self) -> bool:
        """A headless run takes no input. Messages that came meanwhile go into another run."""
        finished = self._plan

        def prepare() -> None:
            queued = {message.id for message in messages.queued(self._context, self._record)}
            if queued - set(finished.messages):
                self._plan = launch.prepare(self._context.reread(), self._record, Mode(True, True))
                self._courier = Courier(self._context, self._record, self._plan.messages)

        if finished.mode.headless and not self._was_signalled:
            self._guarded(prepare)
        return self._plan is not finished

    def _tick(self) -> None:
        if self._was_signalled and not os.isatty(0):  # tmux is gone, so nobody can reach the agent.
            self._set(Status("stopped", detail="it was interrupted"))
            tracking.stop(tracking.mark(self._record, window.PURPOSE), self._record.home)
            return
        now = time.time()
        is_quiet = (
            now - os.fstat(0).st_mtime > _QUIET_SECONDS and self._status.activity != "starting"
        )
        self._look(if_older_than=_QUIET_LOOK_SECONDS if is_quiet else _LOOK_SECONDS)
        if now - self._saved > (_QUIET_LOOK_SECONDS if is_quiet else _SAVE_SECONDS):
            self._save_output()
        if self._adapter and self._status.activity == "idle":
            self._courier.deliver(self._launched.pane, self._adapter.input_prompt, self._is_idle)
        self._alerts.check(self._status)

    def _is_idle(self) -> bool:
        self._look()
        return self._status.activity == "idle" and not self._was_signalled

    def _look(self, if_older_than: float = 0) -> None:
        """Bring the status up to date. The window is read only if it may have something new."""
        reports = list(tracker.take_reports(task_store.inbox(self._context, self._record)))
        if self._status.activity == "stopped":
            return
        if self._adapter is None:
            if time.time() - self._started > tracker.START_SECONDS:
                self._courier.confirm()
            self._set(Status("unknown"))
        elif self._reader:
            self._set(Status("working" if self._reader.has_started else "starting"))
        elif (
            reports
            or self._status.activity == "starting"
            or time.time() - self._looked >= if_older_than
        ):
            self._look_at_window(reports)

    def _look_at_window(self, reports: list[tracker.Report]) -> None:
        assert self._adapter
        for report in reports:
            self._tracker.add_report(report)
        self._looked, command = time.time(), self._plan.command
        screen = tmux.read(self._launched.pane) or tmux.Screen("", "", False)
        seen = Window(
            screen.title,
            screen.text,
            command.env,
            command.cwd,
            self._started,
            self._tracker.conversation,
            mounts.private_state(self._context, self._record),
        )
        status = self._tracker.update(self._adapter.observe(seen), screen.text)
        if re.search(r"(?i)suspended\W+run `fg`.*\s*.*\s*\Z", screen.text):
            os.killpg(0, signal.SIGCONT)  # After Ctrl-Z there is no shell here to do that.
        took_prompt = self._tracker.prompts_taken > self._prompts_seen
        if took_prompt:
            self._prompts_seen = self._tracker.prompts_taken
            self._courier.confirm()
            # A person may have answered a blocked agent in its window.
            if self._status.activity == "idle":
                task_store.unblock(self._context, self._record, if_before=self._status.since)
        # A runtime cannot resume a conversation that has had no prompt.
        if self._prompts_seen and self._tracker.conversation:
            conversation.remember(self._context, self._record, self._tracker.conversation)
        if status.activity == "idle" and self._courier.is_stuck:
            status = Status(
                "idle", detail="a message waits, but its input box is not free", failed=True
            )
        self._set(status, is_new_turn=took_prompt and status.activity == "idle")

    def _set(self, status: Status, *, is_new_turn: bool = False) -> None:
        old, detail = self._status, status.detail
        if detail:
            detail = " ".join(without_credentials(self._context.masked(detail)).split())
            detail = detail if len(detail) <= _MAX_DETAIL else detail[: _MAX_DETAIL - 1] + "…"
        since = task_store.now() if is_new_turn or status.activity != old.activity else old.since
        new = replace(
            status, since=since, detail=detail, supervisor=old.supervisor, runtime=self._process
        )
        if new != old:
            activity.save(self._context, self._record, new)
            self._status = new

    def _save_output(self, *, is_final: bool = False) -> None:
        self._saved = time.time()
        screen = tmux.read(self._launched.pane, history=True)
        if screen is None:
            return
        text = screen.text
        if screen.is_full_screen:
            self._last_full_screen = text if text.strip() else self._last_full_screen
        elif self._adapter and (is_final or self._was_signalled):
            # A full-screen interface wipes itself when it exits.
            text = f"{self._last_full_screen.rstrip()}\n{text}"
        if text != self._saved_text and text.strip():
            saved_output.save(self._context, self._record, text)
            self._saved_text = text

    def _record_exit(self, code: int) -> None:
        if self._was_signalled:
            self._set(Status("stopped", detail="it was interrupted"))
            return
        # `up --resume` starts one that was killed, and tries again if a resume failed at once.
        was_killed = code < 0 or code - 128 in (signal.SIGHUP, signal.SIGKILL, signal.SIGTERM)
        is_early = time.time() - self._started < tracker.START_SECONDS
        if not (was_killed or (code and is_early and self._plan.mode.resume)):
            window.should_run_file(self._context, self._record).unlink(missing_ok=True)
        ending = f"it exited with status {code}" if code >= 0 else f"signal {-code} killed it"
        problems = self._reader.summary() if self._reader else []
        failed = code != 0 or bool(self._reader and self._reader.error)
        self._set(Status("stopped", detail="; ".join([ending, *problems]), failed=failed))
        events.append(self._context, EventKind.STOPPED, str(self._status.detail), self._record)
        self._alerts.check(self._status)
