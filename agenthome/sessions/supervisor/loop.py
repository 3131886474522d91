"""The supervisor's main loop."""

import os
import random
import signal
import subprocess
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress

from agenthome.errors import short_list
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.site import Outage, ProcessId, Session
from agenthome.project.store import events
from agenthome.project.store.events import EventKind
from agenthome.sessions import conversation, launch, messages, saved_output, tmux, window
from agenthome.sessions.process import tracking
from agenthome.sessions.runtimes import registry
from agenthome.sessions.runtimes.base import Launch
from agenthome.sessions.supervisor.alerts import Alerts
from agenthome.sessions.supervisor.checkpointer import Checkpointer
from agenthome.sessions.supervisor.headless import HeadlessRun, to_store
from agenthome.sessions.supervisor.interactive import START_SECONDS, Watcher
from agenthome.util import files, parallel
from agenthome.util.text import cut, now

_TICK_SECONDS = 0.25
_LOOK_SECONDS = 1.0
_SAVE_SECONDS = 2.0
# Linux updates a terminal's modification time only once in eight seconds.
_QUIET_SECONDS = 10
_QUIET_LOOK_SECONDS = 30
_MAX_DETAIL, _MAX_CALL = 300, 80
_MAX_START_RACES = 4


class Supervisor:
    def __init__(self, first: Launch, opened: window.Window, terminal_env: dict[str, str]) -> None:
        self._launch, self._pane, self._terminal_env = first, opened.pane, terminal_env
        self._agent = agent = Agent(Context(first.place), first.record)
        self._adapter = None
        if first.has_adapter:
            self._adapter = registry.built_in(first.record.runtime).adapter
        self._started, self._saved = time.time(), 0.0
        self._session = Session("starting", now(), supervisor=opened.process)
        self._alerts = Alerts(agent, first.mode, self._guarded)
        confined = agent.replace(ran_confined=True)  # The launch's record may not say so yet.
        self._checkpointer = Checkpointer(
            confined if first.confined_by else agent, self._guarded, self._is_idle_since
        )
        self._recorder = saved_output.Recorder(agent, opened.pane)
        self._watcher = None
        if self._adapter and not first.mode.headless:
            self._watcher = Watcher(agent, first, opened.pane, self._adapter)
        self._headless: HeadlessRun | None = None
        self._child: subprocess.Popen[bytes] | None = None
        self._process: ProcessId | None = None
        self._was_signalled = self._has_timed_out = self._has_lingered = False

    @property
    def _is_stopping(self) -> bool:
        return self._was_signalled or self._has_timed_out

    def run(self) -> int:
        """Returns the runtime's exit status, in the form that a shell gives."""
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, self._on_stop_signal)
        for number in (signal.SIGINT, signal.SIGQUIT):  # The terminal sends the runtime these too.
            signal.signal(number, lambda *_: None)
        timeout = self._launch.mode.timeout
        self._checkpointer.start()
        with nullcontext() if timeout is None else self._time_limit(timeout):
            while True:
                finished, status = self._launch, self._run_past_start_race()
                self._guarded(self._recorder.save, keep_full_screen=bool(self._watcher))
                if status == 0 and finished.mode.headless and not self._is_stopping:
                    self._guarded(self._prepare_next_turn)
                elif self._could_not_resume(status):
                    print("agenthome: it could not resume, so it starts afresh", flush=True)
                    self._guarded(self._prepare, resume=False)
                if self._launch is finished:
                    break
                self._checkpointer.turn_ended()
        self._checkpointer.finish()
        self._guarded(self._record_exit, status)
        self._alerts.finish()
        return status if status >= 0 else 128 - status

    def _guarded(self, work: Callable[..., object], *args: object, **kwargs: object) -> None:
        """Do some work whose failure, as on a full disk, must not end the agent or show."""
        try:
            work(*args, **kwargs)
        except Exception:
            with suppress(Exception):
                log = self._agent.state_folder / "logs/supervisor.log"
                files.write(log, self._agent.context.masked(traceback.format_exc()), 0o600)

    def _on_stop_signal(self, number: int, frame: object) -> None:
        # When its terminal closes, only this process gets SIGHUP.
        if self._child and not self._was_signalled:
            self._child.send_signal(number)
        self._was_signalled = True

    def _stop_processes(self) -> None:
        """The `notify` hook is spared: it has its own session and its own mark."""
        mark = tracking.mark(self._agent, window.PURPOSE)
        tracking.terminate(mark, self._agent.home, tracking.in_session(os.getpid()))

    @contextmanager
    def _time_limit(self, timeout: float) -> Iterator[None]:
        """Stop the runtime at its timeout. This has a thread, since the loop can wait for long."""
        ended = threading.Event()

        def enforce(deadline: float) -> None:
            # Some systems count a sleep of the machine towards a wait, but not on this clock.
            # The runtime may be between two turns, with nothing to stop, so this goes on.
            while not ended.wait(min(max(deadline - time.monotonic(), _TICK_SECONDS), 3600)):
                if time.monotonic() >= deadline:
                    self._has_timed_out = True
                    self._guarded(self._stop_processes)

        thread = parallel.in_thread(enforce, time.monotonic() + timeout)
        try:
            yield
        finally:
            ended.set()
            thread.join()
            self._guarded(self._stop_processes)  # Nothing would time what it has left running.

    def _run_past_start_race(self) -> int:
        words = self._adapter.start_race if self._adapter else ()
        for earlier_races in range(_MAX_START_RACES):
            status = self._run_once()
            is_early = self._session.activity not in ("working", "idle") and not self._is_stopping
            screen = tmux.read(self._pane) if status and words and is_early else None
            if not (screen and sum(map(screen.text.count, words)) > earlier_races):
                break
            time.sleep(random.random())
        return status

    def _run_once(self) -> int:
        command, is_headless = self._launch.command, self._launch.mode.headless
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
        waiting = reading = parallel.in_thread(child.wait)
        if child.stdout and self._adapter:
            denied = self._headless.denied if self._headless else []
            confined_by = self._launch.confined_by
            self._headless = HeadlessRun(self._agent, self._adapter, command, denied, confined_by)
            reading = parallel.in_thread(self._headless.read, child.stdout)
        self._has_lingered = False
        while waiting.is_alive():
            self._guarded(self._tick)
            waiting.join(_TICK_SECONDS)
            self._guarded(self._rest, waiting)
        reading.join(2)  # A process that the runtime left may keep the pipe open.
        self._guarded(self._look)
        run, status = self._headless, child.returncode
        if run and self._has_lingered:
            status = 1 if run.error else 0
        if run and run.has_started and status and not (run.has_answered or self._launch.is_resumed):
            self._guarded(conversation.remember, self._agent, None)  # It may not have been saved.
        # No hook confirms these prompts. If the run failed, the next start has its messages again.
        has_read_prompt = not run.error if run else self._adapter is None
        if status == 0 and has_read_prompt and not self._is_stopping:
            self._guarded(messages.remove, self._agent, self._launch.messages)
        return status

    def _prepare_next_turn(self) -> None:
        """Put messages that came during a headless run, which takes no input, into another run."""
        if any(message.id not in self._launch.messages for message in messages.queued(self._agent)):
            self._prepare(resume=True)

    def _could_not_resume(self, status: int) -> bool:
        """A runtime that has lost the conversation would fail every later attempt too."""
        run = self._headless
        has_excuse = self._is_stopping or self._outage(status)
        is_early = run is not None and not run.has_started
        return status > 0 and self._launch.is_resumed and is_early and not has_excuse

    def _prepare(self, *, resume: bool) -> None:
        agent = self._agent.within(self._agent.context.reread())
        self._launch = launch.prepare(agent, self._launch.mode.replace(resume=resume))

    def _tick(self) -> None:
        if self._was_signalled and not os.isatty(0):  # tmux is gone, so nobody can reach the agent.
            self._set(window.INTERRUPTED)
            self._stop_processes()
            return
        if self._headless and self._headless.is_lingering():
            self._has_lingered = True
            self._stop_processes()
            return
        is_quiet = time.time() - os.fstat(0).st_mtime > _QUIET_SECONDS
        self._look(if_older_than=_QUIET_LOOK_SECONDS if is_quiet else _LOOK_SECONDS)
        is_due = time.time() - self._saved > (_QUIET_LOOK_SECONDS if is_quiet else _SAVE_SECONDS)
        if is_due and (self._is_stopping or not self._is_idle_since(self._saved)):
            self._saved = time.time()
            self._recorder.save(keep_full_screen=bool(self._watcher) and self._is_stopping)
        if self._watcher and self._session.activity == "idle":
            self._watcher.input_box.type_messages(self._is_idle)
        self._alerts.check(self._session)

    def _rest(self, waiting: threading.Thread) -> None:
        """While nothing happens, only watch the times of what would show that something has."""
        agent = self._agent
        folders = (agent.state_folder, agent.inbox, agent.state_folder / messages.FOLDER)
        watched = [str(folder) for folder in (*folders, agent.store / "tasks") if folder.exists()]

        def is_quiet() -> bool:
            since = time.time() - _QUIET_SECONDS
            is_idle = waiting.is_alive() and not self._is_stopping and self._is_idle_since(since)
            return is_idle and all(os.stat(folder).st_mtime < since for folder in watched)

        if is_quiet() and not (self._watcher and messages.queued(agent)):
            end = time.monotonic() + _QUIET_LOOK_SECONDS
            while time.monotonic() < end and is_quiet():
                waiting.join(_LOOK_SECONDS)

    def _is_idle(self) -> bool:
        self._look()
        return self._session.activity == "idle" and not self._is_stopping

    def _is_idle_since(self, moment: float) -> bool:
        """A runtime that has no adapter shows that it is at work only by what it prints."""
        is_quiet = os.fstat(0).st_mtime < moment - _QUIET_SECONDS
        return is_quiet and self._session.activity not in ("starting", "working")

    def _look(self, if_older_than: float = 0) -> None:
        if not self._session.is_running:
            return
        if self._watcher:
            self._set(self._watcher.look(self._session, if_older_than))
        elif self._headless:
            self._set(Session("working" if self._headless.has_started else "starting"))
        else:
            if time.time() - self._started > START_SECONDS:
                messages.remove(self._agent, self._launch.messages)
            self._set(Session("unknown"))

    def _set(self, seen: Session) -> None:
        old = self._session
        if seen is old:
            return
        new = seen.replace(
            since=seen.since or (old.since if seen.activity == old.activity else now()),
            detail=seen.detail and to_store(self._agent, seen.detail, _MAX_DETAIL),
            supervisor=old.supervisor,
            runtime=self._process,
            was_launched=True,
        )
        if new != old:
            window.SESSION.save(self._agent.state_folder, new)
            self._session = new
            if new.activity == "idle" and new.since != old.since:
                self._checkpointer.turn_ended()

    def _record_exit(self, status: int) -> None:
        mode = self._launch.mode
        if self._has_timed_out:
            detail = f"it timed out after {mode.timeout:g} s"
            ended, should_run = Session(detail=detail, timed_out_after=mode.timeout), False
        elif self._was_signalled:
            self._set(window.INTERRUPTED)
            return
        else:
            # `up --resume` starts one that was killed, and tries again if a resume failed at once.
            kills = (signal.SIGHUP, signal.SIGKILL, signal.SIGTERM)
            was_killed = status < 0 or status - 128 in kills
            failed_at_once = status != 0 and time.time() - self._started < START_SECONDS
            ended, should_run = self._exited(status), was_killed or (failed_at_once and mode.resume)
        if not should_run:
            window.SHOULD_RUN.delete(self._agent.state_folder)
        self._set(ended)
        events.append_for(self._agent, EventKind.STOPPED, str(self._session.detail))
        if not self._has_timed_out:
            self._alerts.check(self._session)

    def _exited(self, status: int) -> Session:
        run = self._headless
        failure, denied = (run.error, run.denied) if run else (None, [])
        ending = f"it exited with status {status}" if status >= 0 else f"signal {-status} killed it"
        if failure:
            failure = to_store(self._agent, failure, _MAX_DETAIL)
            ending += f"; {failure}"
        if denied:
            calls = (cut(call, _MAX_CALL) for call in dict.fromkeys(denied))
            ending += f"; it was denied {short_list(calls)}"
        return Session(
            detail=ending,
            failed=status != 0 or failure is not None,
            exit_status=status,
            failure=failure,
            outage=self._outage(status),
            was_denied=bool(denied),
        )

    def _outage(self, status: int) -> Outage | None:
        if self._headless and self._headless.outage:
            return self._headless.outage.replace(message="")  # `failure` has the words, masked.
        if self._adapter and status in self._adapter.outage_statuses:
            return Outage(self._adapter.outage_statuses[status])
        return None
