"""`run`, with real runtimes as its workers and its reviewer."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import configure, eventually
from lab import DELIVER

pytestmark = pytest.mark.slow


def steps(path):
    return DELIVER.replace("src/out.txt", path)


def run(lab, *flags, status=0):
    return json.loads(lab.cli("run", "--json", "--timeout", "200", *flags, status=status).stdout)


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
