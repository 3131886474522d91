"""What a real runtime has used is known while it works, and is counted once."""

import json

import pytest
from lab import RUNTIMES

from agenthome.sessions import conversation
from agenthome.sessions.runtimes.claude_code import prices

pytestmark = pytest.mark.slow

AN_ANSWER = 1100
WITH_COST = ("claude-code", "opencode", "pi")


def used(lab):
    usage = conversation.load(lab.handle()).used_in_all
    return (usage.tokens, usage.cost_usd) if usage else (0, None)


def until_counted(lab, answers):
    lab.until(lambda: used(lab)[0] >= AN_ANSWER * answers)
    assert used(lab)[0] == AN_ANSWER * answers


def wait_at_gate(lab):
    return f"[[run touch at-gate; {lab.wait_for_gate}]]"


def until_at_gate(lab):
    lab.until((lab.agent().worktree / "at-gate").exists)


def carry_on(lab):
    """Resume the conversation for two more answers."""
    lab.send("[[run true]]")
    lab.up("ana", "--headless", "--resume")
    lab.until_agent(activity="stopped", queued_messages=0)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_worker_is_counted_mid_turn_when_stopped_and_when_resumed(lab, runtime):
    lab.start(runtime, f"[[run true]] {wait_at_gate(lab)}", "--headless")
    until_at_gate(lab)
    # opencode counts an answer only once its tools have ended, and never that for a title.
    uncounted = 2 * (runtime == "opencode")
    answers = len(lab.requests()) - uncounted
    until_counted(lab, answers)
    mid_turn, first = used(lab), conversation.load(lab.handle()).id
    assert answers >= 2 and bool(mid_turn[1]) == (runtime in WITH_COST)
    assert lab.agent().activity == "working"

    lab.team.down()
    assert used(lab) == mid_turn

    carry_on(lab)
    tokens, cost = used(lab)
    assert conversation.load(lab.handle()).id == first
    assert tokens == mid_turn[0] + 2 * AN_ANSWER == AN_ANSWER * (len(lab.requests()) - uncounted)
    assert cost == (mid_turn[1] and pytest.approx(mid_turn[1] * tokens / mid_turn[0]))


def test_claude_codes_own_figure_replaces_the_estimate_when_it_is_stopped(lab):
    # It has a price for a search, which the estimate leaves out.
    (lab.folder / "usage").write_text('{"server_tool_use": {"web_search_requests": 1}}')
    lab.start("claude-code", wait_at_gate(lab), "--headless")
    until_at_gate(lab)
    until_counted(lab, 2)
    estimate = used(lab)[1]
    lab.team.down()
    assert used(lab) == (2 * AN_ANSWER, pytest.approx(estimate + 0.02))


def test_what_claude_code_forgets_when_it_is_killed_stays_counted(lab):
    lab.start("claude-code", wait_at_gate(lab), "--headless")
    until_at_gate(lab)
    until_counted(lab, 2)
    cost = used(lab)[1]
    lab.kill_runtime()
    lab.until_agent(activity="stopped")
    carry_on(lab)
    assert used(lab) == (4 * AN_ANSWER, pytest.approx(2 * cost))


TASK = {"description": "Help", "prompt": "Say something", "run_in_background": False}
SUBAGENTS = {
    "claude-code": f"[[call Agent {json.dumps(TASK | {'subagent_type': 'general-purpose'})}]]",
    "codex": '[[call collaboration.spawn_agent {"task_name": "a", "message": "Say something"}]]',
    "opencode": f"[[call task {json.dumps(TASK | {'subagent_type': 'general'})}]]",
}


@pytest.mark.parametrize("runtime", SUBAGENTS)
def test_a_subagent_is_counted_once(lab, runtime):
    lab.start(runtime, f"{SUBAGENTS[runtime]} {wait_at_gate(lab)}", "--headless")
    until_at_gate(lab)
    is_opencode = runtime == "opencode"
    until_counted(lab, 4 - is_opencode)
    lab.open_gate()
    lab.until_agent(activity="stopped")
    uncounted = len(lab.requests()) - used(lab)[0] / AN_ANSWER
    # Codex does not wait for its subagent, so it can exit with a request under way.
    assert uncounted in ((0, 1) if runtime == "codex" else (is_opencode,))


@pytest.mark.parametrize(
    "model", ["opus", "sonnet", "haiku", "fable", "claude-opus-4-8", "claude-sonnet-4-6", "other"]
)
def test_the_estimate_is_what_claude_code_reports(lab, model):
    cached = {"cache_read_input_tokens": 30_000, "cache_creation_input_tokens": 5000}
    cached["cache_creation"] = {
        "ephemeral_1h_input_tokens": 2000,
        "ephemeral_5m_input_tokens": 3000,
    }
    (lab.folder / "usage").write_text(json.dumps(cached))
    asked = lab.inside("claude", "--print", "--output-format=json", f"--model={model}", "Hello")
    result = json.loads(asked.stdout)
    (name,) = result["modelUsage"]
    assert prices.estimate(name, result["usage"]) == pytest.approx(result["total_cost_usd"])
