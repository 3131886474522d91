"""`run`, with real runtimes as its workers and its reviewer."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import configure, eventually, git
from lab import DELIVER, RUNTIMES

pytestmark = pytest.mark.slow


def steps(path):
    return DELIVER.replace("src/out.txt", path)


def run(lab, *flags, status=0):
    return json.loads(lab.cli("run", "--json", "--timeout", "200", *flags, status=status).stdout)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_backlog_of_three_lands(lab, runtime):
    configure(lab.repo, f"runtime = '{runtime}'\nland.check = 'test -s README.md'")
    for name, after in (("a", []), ("b", []), ("c", ["a", "b"])):
        lab.team.add_task(
            steps(f"src/{name}"), id=name, after=after, outputs=[f"worktree/src/{name}"]
        )
    result = run(lab)
    assert [(task["state"], task["attempts"]) for task in result["tasks"]] == [("landed", 1)] * 3
    assert git(lab.repo, "ls-files", "src/?").split() == ["src/a", "src/b", "src/c"]
    assert (
        bool(result["cost_usd"]) == (runtime not in ("codex", "gemini")) and lab.team.agents() == []
    )
    assert all(task["history"][0]["tokens"] for task in result["tasks"])


@pytest.mark.parametrize("runtime", ["claude-code", "codex"])
def test_a_real_reviewer_gives_its_verdict_unasked(lab, runtime):
    configure(lab.repo, f"runtime = '{runtime}'\nland.review = true")
    # The reviewer is shown this goal too. For the author, the first step is refused.
    lab.team.add_task(f"[[run agenthome review approve run-a-1]] {steps('src/a')}", id="a")
    history = run(lab)["tasks"][0]["history"]
    assert [(attempt["role"], attempt["state"]) for attempt in history] == [
        ("worker", "done"),
        ("reviewer", "done"),
    ]


def test_the_budget_stops_new_work(lab):
    for name in "ab":
        lab.team.add_task(steps(f"src/{name}"), id=name)
    first, second = run(lab, "--workers", "1", "--budget", "0.001", status=1)["tasks"]
    assert (first["state"], second["state"], second["reason"]) == (
        "landed",
        "queued",
        "the budget is spent",
    )
    assert first["cost_usd"] > 0.001
    lab.team.add_task("x", profile="developer=codex")
    assert run(lab, "--budget", "5", status=2)["error"]["code"] == "no_cost"


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("runtime", ["claude-code", "codex"])
def test_an_outage_uses_no_attempt(lab, runtime, status):
    configure(lab.repo, f"runtime = '{runtime}'\npass_env = ['CLAUDE_CODE_MAX_RETRIES']")
    with (lab.user / ".codex/config.toml").open("r+") as config:
        no_retries = "request_max_retries = 0, stream_max_retries = 0, env_key"
        text = config.read().replace("env_key", no_retries)
        config.seek(0)
        config.write(text)
    lab.team.add_task(steps("src/a"), id="a")
    (lab.folder / "outage").write_text(str(status))
    with ThreadPoolExecutor() as pool:
        argv = ("env", "CLAUDE_CODE_MAX_RETRIES=0", sys.executable, "-m", "agenthome", "run")
        finished = pool.submit(lab.inside, *argv, "--attempts", "1", "--timeout", "200")
        eventually(lambda: finished.done() or lab.team.task("a").reason, 200)
        (lab.folder / "outage").unlink()
    assert "its provider is not available" in finished.result().stderr
    assert (lab.team.task("a").state, lab.team.task("a").attempts) == ("landed", 1)
