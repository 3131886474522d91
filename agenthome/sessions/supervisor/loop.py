"""The supervisor's main loop."""

import os
import random
import signal
import subprocess
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress

from agenthome.errors import without_credentials
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import events
from agenthome.project.store.events import EventKind
from agenthome.sessions import activity, launch, messages, tmux, window
from agenthome.sessions.activity import Status
from agenthome.sessions.launch import Plan
from agenthome.sessions.process import tracking
from agenthome.sessions.runtimes import registry
from agenthome.sessions.supervisor import headless, tracker
from agenthome.sessions.supervisor.alerts import Alerts
from agenthome.sessions.supervisor.courier import Courier
from agenthome.sessions.supervisor.interactive import Watcher
from agenthome.sessions.supervisor.recorder import Recorder
from agenthome.sessions.supervisor.time_limit import TimeLimit
from agenthome.util import files
from agenthome.util.text import cut, now

_TICK_SECONDS = 0.25
_LOOK_SECONDS = 1.0
_SAVE_SECONDS = 2.0
# Linux updates a terminal's modification time only once in eight seconds.
_QUIET_SECONDS = 10
_QUIET_LOOK_SECONDS = 30
_MAX_DETAIL = 300
_MAX_START_RACES = 4


class Supervisor:
    def __init__(self, plan: Plan, launched: window.Launch, terminal_env: dict[str, str]) -> None:
        self._plan, self._launched, self._terminal_env = plan, launched, terminal_env
        self._agent = Agent(Context(plan.place), plan.record)
        self._adapter = registry.built_in(plan.record.runtime).adapter if plan.has_adapter else None
        self._started = time.time()
        self._status = Status("starting", now(), supervisor=launched.process)
        self._courier = Courier(self._agent, plan.messages)
        self._alerts = Alerts(self._agent, plan.mode, self._guarded)
        self._recorder = Recorder(self._agent, launched.pane)
        self._watcher = None
        if self._adapter and not plan.mode.headless:
            self._watcher = Watcher(self._agent, plan, launched.pane, self._adapter, self._courier)
        self._reader: headless.Reader | None = None
        self._child: subprocess.Popen[bytes] | None = None
        self._process: tracking.ProcessId | None = None
        self._was_signalled = False
        self._limit = TimeLimit(plan.mode.timeout, lambda: self._guarded(self._stop_processes))
        self._saved = 0.0

    @property
    def _is_stopping(self) -> bool:
        return self._was_signalled or self._limit.has_passed

    def run(self) -> int:
        """Returns the runtime's exit status, in the form that a shell gives."""
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, self._on_stop_signal)
        # The terminal sends these to the runtime too.
        for number in (signal.SIGINT, signal.SIGQUIT):
            signal.signal(number, lambda *_: None)
        with self._limit:
            while True:
                status = self._run_past_start_race()
                self._guarded(lambda: self._recorder.save(keep_full_screen=bool(self._watcher)))
                if status != 0 or not self._prepare_next_turn():
                    break
        self._guarded(lambda: self._record_exit(status))
        self._alerts.finish()
        return status if status >= 0 else 128 - status

    def _on_stop_signal(self, number: int, frame: object) -> None:
        # When its terminal closes, only this process gets SIGHUP.
        if self._child and not self._was_signalled:
            self._child.send_signal(number)
        self._was_signalled = True

    def _stop_processes(self) -> None:
        """The `notify` hook is spared: it has its own session and its own mark."""
        mark = tracking.mark(self._agent, window.PURPOSE)
        tracking.stop(mark, self._agent.home, tracking.in_session(os.getpid()))

    def _guarded(self, work: Callable[[], object]) -> None:
        """No failure here, such as a full disk, may end the agent or garble its screen."""
        try:
            work()
        except Exception:
            with suppress(Exception):
                log = self._agent.state_folder / "logs/supervisor.log"
                files.write(log, self._agent.context.masked(traceback.format_exc()), 0o600)

    def _run_past_start_race(self) -> int:
        words = self._adapter.start_race if self._adapter else ()
        for earlier_races in range(_MAX_START_RACES):
            status = self._run_once()
            is_early = self._status.activity not in ("working", "idle") and not self._is_stopping
            screen = tmux.read(self._launched.pane) if status and words and is_early else None
            if not (screen and sum(map(screen.text.count, words)) > earlier_races):
                break
            time.sleep(random.random())
        return status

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
            self._reader = headless.Reader(self._agent, self._adapter, denied)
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
        if child.returncode == 0 and has_read_prompt and not self._is_stopping:
            self._guarded(self._courier.confirm)
        return child.returncode

    def _prepare_next_turn(self) -> bool:
        """A headless run takes no input. Messages that came meanwhile go into another run."""
        finished = self._plan

        def prepare() -> None:
            queued = {message.id for message in messages.queued(self._agent)}
            if queued - set(finished.messages):
                mode = finished.mode.replace(resume=True)
                self._plan = launch.prepare(self._agent.within(self._agent.context.reread()), mode)
                self._courier = Courier(self._agent, self._plan.messages)

        if finished.mode.headless and not self._is_stopping:
            self._guarded(prepare)
        return self._plan is not finished

    def _tick(self) -> None:
        if self._was_signalled and not os.isatty(0):  # tmux is gone, so nobody can reach the agent.
            self._set(Status("stopped", detail="it was interrupted"))
            self._stop_processes()
            return
        now = time.time()
        is_quiet = now - os.fstat(0).st_mtime > _QUIET_SECONDS
        self._look(if_older_than=_QUIET_LOOK_SECONDS if is_quiet else _LOOK_SECONDS)
        if now - self._saved > (_QUIET_LOOK_SECONDS if is_quiet else _SAVE_SECONDS):
            self._saved = now
            self._recorder.save(keep_full_screen=bool(self._watcher) and self._is_stopping)
        if self._adapter and self._status.activity == "idle":
            self._courier.deliver(self._launched.pane, self._adapter.input_prompt, self._is_idle)
        self._alerts.check(self._status)

    def _is_idle(self) -> bool:
        self._look()
        return self._status.activity == "idle" and not self._is_stopping

    def _look(self, if_older_than: float = 0) -> None:
        if self._status.activity == "stopped":
            return
        if self._watcher:
            self._set(self._watcher.look(self._status, if_older_than))
        elif self._reader:
            self._set(Status("working" if self._reader.has_started else "starting"))
        else:
            if time.time() - self._started > tracker.START_SECONDS:
                self._courier.confirm()
            self._set(Status("unknown"))

    def _set(self, status: Status) -> None:
        old, detail = self._status, status.detail
        if status is old:
            return
        if detail:
            detail = " ".join(without_credentials(self._agent.context.masked(detail)).split())
            detail = cut(detail, _MAX_DETAIL)
        since = status.since or (old.since if status.activity == old.activity else now())
        new = status.replace(
            since=since, detail=detail, supervisor=old.supervisor, runtime=self._process
        )
        if new != old:
            activity.save(self._agent, new)
            self._status = new

    def _record_exit(self, code: int) -> None:
        if self._limit.has_passed:
            seconds = self._plan.mode.timeout
            window.should_run_file(self._agent).unlink(missing_ok=True)
            detail = f"it timed out after {seconds:g} s"
            self._set(Status("stopped", detail=detail, timed_out_after=seconds))
            events.append_for(self._agent, EventKind.STOPPED, detail)
            return
        if self._was_signalled:
            self._set(Status("stopped", detail="it was interrupted"))
            return
        # `up --resume` starts one that was killed, and tries again if a resume failed at once.
        was_killed = code < 0 or code - 128 in (signal.SIGHUP, signal.SIGKILL, signal.SIGTERM)
        is_early = time.time() - self._started < tracker.START_SECONDS
        if not (was_killed or (code and is_early and self._plan.mode.resume)):
            window.should_run_file(self._agent).unlink(missing_ok=True)
        ending = f"it exited with status {code}" if code >= 0 else f"signal {-code} killed it"
        problems = self._reader.summary() if self._reader else []
        failed = code != 0 or bool(self._reader and self._reader.error)
        self._set(Status("stopped", detail="; ".join([ending, *problems]), failed=failed))
        events.append_for(self._agent, EventKind.STOPPED, str(self._status.detail))
        self._alerts.check(self._status)
