"""How a project's command ends, and what is kept of its output."""

import os
import signal
import sys
import time
import tracemalloc
from contextlib import contextmanager

import psutil
import pytest
from helpers import configure, deliver, eventually, hooks, is_alive, need, process

from agenthome.results.agents import Command
from agenthome.sessions.process import as_agent
from agenthome.sessions.process.output import MAX_LOG_BYTES, Lines

SECRET = "made-up-" + "".join(f"{number:03}" for number in range(40))
# `run` calls a check from a thread, which Ctrl-C does not reach.
VERIFY_IN_A_THREAD = """
import signal, threading, time
from agenthome import Team
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Thread(target=Team.open(".").verify, args=["ana"], daemon=True).start()
time.sleep(600)
"""


@pytest.fixture
def run(tmp_path):
    def run_script(script, timeout=120, **options):
        env = {"PATH": os.environ["PATH"], "AGENTHOME_HOME": str(tmp_path), "KEY": SECRET}
        command = Command(("sh", "-c", script), tmp_path, env)
        return as_agent.run(command, timeout, {"KEY": SECRET}, tmp_path / "log", **options)

    return run_script


@contextmanager
def sleepers(agent):
    """Yields a function that lists the `sleep` processes in the agent's worktree."""

    def find():
        everything = psutil.process_iter(["name", "cwd"])
        wanted = {"name": "sleep", "cwd": str(agent.worktree)}
        return [found.pid for found in everything if found.info == wanted]

    try:
        yield find
    finally:
        for pid in find():
            os.kill(pid, signal.SIGKILL)


@pytest.mark.parametrize("sandbox", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_check_and_what_it_started_end_with_their_parent(team, repo, number, sandbox):
    need("setsid", *(["bwrap"] if sandbox else []))
    ana = team.add("ana", sandbox=sandbox)
    check = "(setsid sleep 600 &); (env -i sleep 600 &); sleep 600"
    deliver(team, "ana", {"a": "a"}, "Write a", checks=[check])
    parent = process(sys.executable, "-c", VERIFY_IN_A_THREAD, cwd=repo, start_new_session=True)
    with sleepers(ana) as running, parent as verifying:
        eventually(lambda: len(running()) == 3)
        os.killpg(verifying.pid, number)
        eventually(lambda: not running())


def test_a_killed_parents_check_can_clean_up_and_the_next_is_spared(team, repo, tmp_path):
    ana, first = team.add("ana"), tmp_path / "first"
    clean_up = f"echo cleaning; touch {tmp_path}/cleaned; sleep 2; exit"
    check = f"if mkdir {first}; then trap '{clean_up}' TERM HUP; sleep 600; else sleep 4; fi"
    deliver(team, "ana", {"a": "a"}, "Write a", checks=[check])
    with sleepers(ana) as running, process(sys.executable, "-c", VERIFY_IN_A_THREAD, cwd=repo):
        eventually(running)
        psutil.Process(running()[0]).parent().parent().kill()
        eventually((tmp_path / "cleaned").exists)
        assert team.verify("ana").ok


def test_each_script_that_is_stopped_can_clean_up(run, tmp_path):
    """A script would end without its trap if the command that it waits for were stopped first."""
    (tmp_path / "script").write_text(
        "trap ': > cleaned.$1; exit' TERM HUP\nsh -c ': > ready.$0; exec sleep 600' $1\n"
    )

    def stop_when_ready():
        if len(list(tmp_path.glob("ready.*"))) == 40:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run("for n in $(seq 40); do sh script $n & done; wait", on_look=stop_when_ready)
    assert len(list(tmp_path.glob("cleaned.*"))) == 40


def test_time_in_which_everything_stood_still_uses_up_no_timeout(team, repo):
    ana = team.add("ana")
    configure(repo, "command_timeout = 4")
    deliver(team, "ana", {"a": "a"}, "Write a", checks=["sleep 1; sleep 0.5"])
    verify = process(sys.executable, "-m", "agenthome", "task", "verify", "ana", cwd=repo)
    with sleepers(ana) as running, verify as verifying:
        eventually(running)
        parent = psutil.Process(verifying.pid)
        family = [parent, *parent.children(recursive=True)]
        for number, seconds in ((signal.SIGSTOP, 5), (signal.SIGCONT, 0)):
            for member in family:
                os.kill(member.pid, number)
            time.sleep(seconds)
        assert verifying.wait() == 0


@pytest.mark.parametrize("flood", ["yes", "yes | tr -d '\\n'"])
def test_endless_output_ends_at_the_timeout_in_bounded_space(run, tmp_path, flood):
    shown = []
    tracemalloc.start()
    try:
        ran = run(f"echo $$ > pid; echo first; {flood}", 1, on_line=shown.append)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    log = (tmp_path / "log").read_text()
    assert ran.status is None and not is_alive(int((tmp_path / "pid").read_text()))
    assert log.startswith("first\ny") and "left out" in log and len(log) <= MAX_LOG_BYTES
    assert peak < 8 * MAX_LOG_BYTES and len(shown) < 20_000


def test_a_noisy_command_passes_and_its_start_and_end_are_kept(run, tmp_path):
    shown = []
    ran = run("seq 3000000", on_line=shown.append)
    assert ran.ok and ran.tail[-1] == "3000000"
    start, _, rest = (tmp_path / "log").read_text().partition("[agenthome left out ")
    left_out, _, end = rest.partition(" bytes here]\n")
    whole = "".join(f"{number}\n" for number in range(1, 3000001))
    assert start and end and whole == start + whole[len(start) :][: int(left_out)] + end
    skipped = [int(line[1:].split()[0]) for line in shown if line.endswith("not shown]")]
    assert len(shown) - len(skipped) + sum(skipped) == 3000000 and shown[-1] == "3000000"


@pytest.mark.parametrize("between", ["", "\n"])
@pytest.mark.parametrize("shift", range(0, 128, 37))
def test_no_cut_leaves_part_of_a_secret(between, shift):
    output = ("." * shift + f"{SECRET} https://me:hunter2@host/ {between}" * 3000).encode()
    lines, size = Lines({"KEY": SECRET}), 4099
    chunks = (output[start : start + size] for start in range(0, len(output), size))
    kept = "".join(map(lines.completed_by, chunks)) + lines.rest()
    assert "[KEY]" in kept and ("left out" in kept) == (not between)
    assert not any(map(str.isdigit, kept)) and "hunt" not in kept and "made" not in kept


def test_a_daemon_from_setup_can_print_after_agenthome_has_exited(team, repo, tmp_path):
    daemon = f"until [ -e {tmp_path}/go ]; do sleep 0.1; done; seq 500000 && touch {tmp_path}/ok"
    hooks(repo, setup=f"({daemon}) &")
    with process(sys.executable, "-m", "agenthome", "team", "add", "ana", cwd=repo) as adding:
        status = adding.wait()
    (tmp_path / "go").touch()
    assert status == 0 and eventually((tmp_path / "ok").exists)


def test_a_daemon_that_never_stops_printing_holds_nothing_up(run):
    ran = run("yes & sleep 0.2")
    (daemon,) = ran.left_running
    os.kill(daemon.pid, signal.SIGKILL)
    assert ran.ok
