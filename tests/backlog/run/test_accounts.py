"""`run` at a usage limit, with a login that has expired, and with calls that are denied."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import scripted_claude
import scripted_worker
from helpers import cli, configure, eventually, raises, script
from runs import starts, states

from agenthome.backlog import availability
from agenthome.backlog.availability import Unavailable
from agenthome.project import locate
from agenthome.project.context import Context
from agenthome.sessions.runtimes import base

TO_OTHER = "runtimes.claude-code.fallback = 'other'"


@pytest.fixture
def claude(workers, tmp_path, monkeypatch):
    return scripted_claude.install(tmp_path, monkeypatch)


@pytest.fixture
def other(tmp_path):
    """The settings of a second runtime, and the folder of its log."""
    (log := tmp_path / "other-log").mkdir()
    program = script(tmp_path / "other", f"LOG='{log}'{scripted_worker.WORKER}")
    return f"runtimes.other.command = ['{program}']", log


@pytest.mark.slow
def test_no_worker_starts_before_the_reset_but_another_runtimes_does(claude, other, team, repo):
    configure(repo, other[0])
    team.add_task("do: [ $starts = 2 ] || limit 8; work a", id="a")
    team.add_task("do: work b", id="b")
    team.add_task("*: work c", id="c", profile="developer=other")
    done = cli(repo, "run", "--workers", "1", "--attempts", "1")
    assert "a: until " in done.stderr and "claude-code is at its usage limit" in done.stderr
    assert states(team) == dict.fromkeys("abc", ("landed", 1))
    assert starts(claude) == ["run-a-1", "run-a-1", "run-b-1"]
    later = (claude / "times").read_text().split()[1:]
    assert min(map(int, later)) >= int((claude / "reset").read_text())


@pytest.mark.slow
def test_a_fallback_carries_on_and_takes_the_new_tasks(claude, other, team, repo):
    configure(repo, f"{other[0]}\n{TO_OTHER}\nruntimes.other.fallback = 'claude-code'")
    team.add_task("do: echo begun > a; limit 9000\n*: work a", id="a")
    team.add_task("*: work b", id="b")
    done = cli(repo, "run", "--workers", "1", "--attempts", "1")
    assert "a: other takes over from claude-code" in done.stderr
    assert (starts(claude), starts(other[1])) == (["run-a-1"], ["run-a-1", "run-b-1"])
    assert (repo / "a").read_text() == "begun\nrun-a-1\n"
    assert states(team) == dict.fromkeys("ab", ("landed", 1))


@pytest.mark.slow
def test_the_run_waits_for_the_reset_if_the_fallback_is_signed_out(claude, other, team, repo):
    configure(repo, f"{other[0]}\n{TO_OTHER}")
    goal = "do: [ $starts = 2 ] || limit 9000; work a\n*: echo 'Please run /login'; exit 1"
    team.add_task(goal, id="a")
    with ThreadPoolExecutor() as pool:
        finished = pool.submit(team.run, attempts=1)
        eventually(lambda: finished.done() or "other is signed" in str(team.task("a").reason), 90)
        assert team.retry_task("a").attempts == 1
    assert finished.result().ok and starts(claude) == ["run-a-1"] * 2


@pytest.mark.parametrize(
    ("fallback", "flags", "status", "words"),
    [
        ("codx", (), 2, "for the fallback of claude-code, there is no runtime named 'codx'"),
        ("shell", (), 0, "the fallback shell is not used"),
        ("other", ("--budget", "5"), 0, "other is not used: --budget cannot be kept"),
        ("missing", (), 0, "the fallback missing is not used"),
        ("claude-code", ("--budget", "5"), 0, "not claude-code's subscription"),
    ],
)
def test_a_dry_run_checks_the_fallback(claude, other, team, repo, fallback, flags, status, words):
    missing = "runtimes.missing.command = ['no-such-program']"
    configure(repo, f"{other[0]}\n{missing}\nruntimes.claude-code.fallback = '{fallback}'")
    team.add_task("x")
    assert words in cli(repo, "run", "--dry-run", *flags, status=status).stderr


def test_a_fallback_from_the_repo_needs_trust(claude, team, repo):
    team.add_task("x")
    configure(repo, "runtimes.claude-code.fallback = 'codex'", trust=False)
    assert "runtimes.claude-code.fallback" in cli(repo, "run", "--dry-run", status=3).stderr


def test_a_runtime_that_was_ruled_out_as_a_fallback_can_still_be_signed_out(team, repo):
    context = Context(locate.locate(repo))
    availability.record(context, "codex", Unavailable("unusable", "one host lacks it"))
    assert availability.choose(context, "codex", "codex") == "codex"
    assert availability.record(context, "codex", Unavailable("login", "it has expired"))
    assert availability.choose(context, "codex", "codex") is None


@pytest.mark.slow
def test_an_expired_login_keeps_the_work_and_is_told_once(claude, team, repo, tmp_path):
    configure(repo, f"hooks.notify = 'cat >> {tmp_path}/notified'")
    for name in "abc":
        goal = f'do: [ -e "$LOG/in" ] || {{ echo begun > {name}; expired; }}; work {name}'
        team.add_task(goal, id=name)
    done = cli(repo, "run", "--workers", "2", "--attempts", "1", status=3)
    assert done.stderr.count("paused, since") == 1 and "claude auth login" in done.stderr
    (notice,) = (tmp_path / "notified").read_text().splitlines()
    assert "claude-code is signed out" in notice and "run-c-1" not in starts(claude)
    assert {task.state for task in team.tasks()} == {"queued"}
    (claude / "in").touch()
    assert team.run(attempts=1).ok and states(team) == dict.fromkeys("abc", ("landed", 1))
    assert "begun\nx\n" in [(repo / name).read_text() for name in "ab"]


def test_a_signed_out_runtime_matters_only_once_it_is_needed(claude, team, repo):
    (claude / "auth").write_text("""echo '{"loggedIn": false}'; exit 1""")
    diagnosis = team.doctor()
    assert diagnosis.ok and "signed_out" in [note.code for note in diagnosis.notes]
    assert team.run().ok
    team.add_task("x")
    assert [problem.code for problem in team.doctor().problems] == ["signed_out"]
    for dry_run in (True, False):
        with raises(3, "signed_out", "claude-code is signed out"):
            team.run(dry_run=dry_run)
    assert team.agents() == []
    configure(repo, "runtimes.claude-code = {command = ['claude', '-d'], start_in = 'worktree'}")
    assert team.run(dry_run=True).ok and team.doctor().ok


@pytest.mark.parametrize(
    "auth", ["echo junk; exit 1", "echo '[]'; exit", "exit 2", "exec sleep 99"]
)
def test_an_unclear_answer_about_the_login_refuses_nothing(claude, team, monkeypatch, auth):
    monkeypatch.setattr(base, "SECONDS_TO_NAME_ACCOUNT", 0.5)
    (claude / "auth").write_text(auth)
    team.add_task("x")
    assert team.run(dry_run=True).ok and team.doctor().ok


@pytest.mark.slow
@pytest.mark.parametrize(
    ("variable", "account", "cost"),
    [
        ("UNRELATED", "a Claude subscription (me@example.invalid)", None),
        ("ANTHROPIC_API_KEY", "the API key from ANTHROPIC_API_KEY", 0.5),
        ("ANTHROPIC_AUTH_TOKEN", "the token in ANTHROPIC_AUTH_TOKEN", 0.5),
        ("CLAUDE_CODE_USE_BEDROCK", "Bedrock", 0.5),
    ],
)
def test_only_what_is_billed_is_a_cost(claude, team, repo, monkeypatch, variable, account, cost):
    monkeypatch.setenv(variable, "true")
    team.add_task("do: work a", id="a")
    done = cli(repo, "run")
    assert f"claude-code uses {account}" in done.stderr
    assert ("$" in done.stdout) == bool(cost) and team.task("a").cost_usd == cost


@pytest.mark.slow
def test_a_model_that_waits_for_a_background_command_is_not_cut_off(claude, team):
    team.add_task("do: result; sleep 7; turn; work a; exec sleep 900", id="a")
    assert team.run(attempts=1).ok
    stops = [event.message for event in team.events() if event.kind == "stopped"]
    assert stops == ["it exited with status 0"]


@pytest.mark.slow
def test_denied_calls_are_told_masked_and_bounded(claude, team, repo, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up-key-of-some-length")
    many = 'for n in $(seq 30); do denied "make $n $(printf %0300d 0)"; done'
    team.add_task(f'do: denied "curl $ANTHROPIC_API_KEY"; {many}; work a', id="a")
    done = cli(repo, "run")
    assert "run-a-1 was denied Bash: curl [ANTHROPIC_API_KEY]" in done.stderr
    assert "Denied in a: Bash: curl" in done.stdout
    team.gc(older_than=0)
    (attempt,) = team.task("a").history
    assert len(attempt.denied) == 20 and max(map(len, attempt.denied)) == 200
    assert "denied   Bash: curl [ANTHROPIC_API_KEY]" in cli(repo, "task", "show", "a").stdout


@pytest.mark.slow
def test_a_task_assigned_by_hand_keeps_its_own_denials(claude, team, repo):
    team.add("ana")
    for name in "ab":
        team.assign("ana", f"do: denied 'make {name}\\u001b[2J'; work {name}")
        team.up(["ana"], headless=True)
        eventually(lambda: not team.agents()[0].running)
        assert team.verify("ana").ok
    team.retire("ana", force=True)
    denied = [task.history[0].denied for task in team.tasks()]
    assert denied == [("Bash: make a\x1b[2J",), ("Bash: make b\x1b[2J",)]
    shown = cli(repo, "task", "show", team.tasks()[0].id).stdout
    assert "Bash: make a" in shown and "\x1b" not in shown
