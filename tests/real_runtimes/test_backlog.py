"""`run`, with real runtimes as its workers and its reviewer."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import commit, configure, eventually, git, write
from lab import DELIVER, runs

pytestmark = pytest.mark.slow

REMINDER = "Your turn ended before your task was delivered"
BOTH = pytest.mark.parametrize("runtime", ["claude-code", "codex"])
DONE = "agenthome task done"
AN_ANSWER = 1100


def steps(path):
    return DELIVER.replace("src/out.txt", path)


def run(lab, *flags, status=0):
    return json.loads(lab.cli("run", "--json", "--timeout", "200", *flags, status=status).stdout)


def changed_since(lab, start):
    return git(lab.repo, "diff", "--name-only", start, "main").split()


def is_one_conversation(lab):
    """Whether the last request still has the result of the first turn's `echo`."""
    return "said in turn 1" in lab.last_turn()


FIRST_TURN = "[ -e turn.log ] || { touch turn.log; echo said in turn $((0 + 1)); }"


@BOTH
def test_a_retry_has_its_worktree_and_conversation_and_is_told_what_failed(lab, runtime):
    failure = "FAILED tests/test_a.py::test_answer - wrong"
    check = f"! grep -s wrong src/a || {{ echo {failure}; echo 1 failed; exit 1; }}"
    commit(lab.repo, {"check.sh": check})
    configure(lab.repo, f"runtime = '{runtime}'\nland.check = 'sh check.sh'")
    answer = "if [ -e turn.log ]; then echo right; else echo wrong; fi > src/a"
    lab.team.add_task(runs(answer, FIRST_TURN, "git add -A && git commit -m Answer", DONE), id="a")
    start = git(lab.repo, "rev-parse", "main")
    summary = run(lab)
    task = lab.team.task("a")
    assert (task.state, task.attempts, len(task.history)) == ("landed", 2, 1)
    assert (lab.repo / "src/a").read_text() == "right\n" and changed_since(lab, start) == ["src/a"]
    assert is_one_conversation(lab) and failure in lab.last_turn()
    assert summary["tokens"] == AN_ANSWER * len(lab.requests())


@BOTH
def test_a_confined_worker_resolves_a_conflict_without_using_an_attempt(lab, runtime):
    configure(lab.repo, f"runtime = '{runtime}'")
    edit = "[ -e turn.log ] || { echo mine > src/lib.py && git commit -am Mine; }"
    # A bare `git commit`, as the brief has it, wants an editor.
    resolve = "grep '^<<<<<<<' src/lib.py && echo both > src/lib.py && git add -A"
    goal = runs(edit, FIRST_TURN, lab.wait_for_gate, f"{resolve} && git commit", DONE)
    lab.team.add_task(goal, id="a")
    with ThreadPoolExecutor() as pool:
        finished = pool.submit(run, lab, "--attempts", "1")
        eventually(lambda: finished.done() or lab.heard("said in turn 1"), 200)
        main = commit(lab.repo, {"src/lib.py": "theirs\n", ".claude/commands/new.md": "New."})
        lab.open_gate()
    assert finished.result()["finished"] == ["a"] and changed_since(lab, main) == ["src/lib.py"]
    assert (lab.repo / "src/lib.py").read_text() == "both\n"
    assert is_one_conversation(lab) and "conflicts in `src/lib.py`" in lab.last_turn()
    assert not lab.heard(REMINDER)


@BOTH
def test_a_worker_that_never_commits_is_reminded_once_and_its_work_lands(lab, runtime):
    configure(lab.repo, f"runtime = '{runtime}'")
    goal = f"{runs(FIRST_TURN, 'rm src/lib.py')} [[write src/a]] [[say Shall I commit this?]]"
    lab.team.add_task(goal, id="a", checks=["test -s src/a"])
    start = git(lab.repo, "rev-parse", "main")
    assert run(lab, "--attempts", "1")["finished"] == ["a"]
    assert changed_since(lab, start) == ["src/a", "src/lib.py"]
    assert is_one_conversation(lab) and lab.last_turn().count(REMINDER) == 1


@pytest.mark.parametrize(
    ("runtime", "limit"),
    [("claude-code", "--budget=0.1"), ("codex", f"--max-tokens={4 * AN_ANSWER}")],
)
def test_a_limit_stops_a_worker_mid_turn_and_the_next_run_carries_on(lab, runtime, limit):
    configure(lab.repo, f"runtime = '{runtime}'")
    # The answer that waits at the gate reaches either limit: it is the fourth, and the dear one.
    draft = f"[ -e turn.log ] || echo draft > src/a; {FIRST_TURN}"
    wait_for_price = f"until [ -e {lab.folder}/usage ]; do sleep 0.1; done"
    deliver = f"git add -A && git commit -m Draft && {DONE}"
    lab.team.add_task(runs(draft, wait_for_price, lab.wait_for_gate, deliver), id="a")
    lab.team.add_task(steps("src/b"), id="b")
    start = git(lab.repo, "rev-parse", "main")
    with ThreadPoolExecutor() as pool:
        stopped = pool.submit(run, lab, "--workers", "1", limit, status=1)
        eventually(lambda: stopped.done() or lab.heard("said in turn 1"), 200)
        write(lab.folder, {"usage": json.dumps({"input_tokens": 100_000})})
    first = stopped.result()
    reasons = [(task["attempts"], task["reason"]) for task in first["tasks"]]
    assert reasons == [(1, "the budget is spent"), (0, "the budget is spent")]
    assert lab.agent("run-a-1").activity == "stopped" and changed_since(lab, start) == []

    write(lab.folder, {"usage": "{}"})
    lab.open_gate()
    lab.team.drop_task("b")
    requests_before = len(lab.requests())
    second = run(lab, "--attempts", "1")
    assert second["finished"] == ["a"] and changed_since(lab, start) == ["src/a"]
    assert is_one_conversation(lab) and not lab.heard(REMINDER)
    assert second["tokens"] == AN_ANSWER * (len(lab.requests()) - requests_before)
    assert lab.team.task("a").history[0].tokens == first["tokens"] + second["tokens"]


@pytest.mark.parametrize(("runtime", "status"), [("claude-code", 429), ("codex", 503)])
def test_a_task_outlasts_an_outage_and_lands_after_a_real_review(lab, runtime, status):
    settings = f"runtime = '{runtime}'\nland.review = true\npass_env = ['CLAUDE_CODE_MAX_RETRIES']"
    configure(lab.repo, settings)
    config = lab.user / ".codex/config.toml"
    no_retries = "request_max_retries = 0, stream_max_retries = 0, env_key"
    config.write_text(config.read_text().replace("env_key", no_retries))
    # The reviewer is shown this goal too. For the author, the first step is refused.
    lab.team.add_task(f"[[run agenthome review approve run-a-1]] {steps('src/a')}", id="a")
    (lab.folder / "outage").write_text(json.dumps({"status": status}))
    with ThreadPoolExecutor() as pool:
        argv = ("env", "CLAUDE_CODE_MAX_RETRIES=0", sys.executable, "-m", "agenthome", "run")
        finished = pool.submit(lab.inside, *argv, "--attempts", "1", "--timeout", "200")
        eventually(lambda: finished.done() or lab.team.task("a").reason, 200)
        (lab.folder / "outage").unlink()
    assert "its provider is not available" in finished.result().stderr
    task = lab.team.task("a")
    assert (task.state, task.attempts) == ("landed", 1) and lab.team.agents() == []
    assert [attempt.role for attempt in task.history] == ["worker", "reviewer"]
    assert task.history[0].tokens
