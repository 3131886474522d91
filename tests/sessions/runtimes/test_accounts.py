"""What the adapters make of a provider's errors, and which variables an account gets."""

import json
from datetime import datetime
from pathlib import Path

import pytest
from helpers import configure, write

from agenthome.hosts.link import supplies
from agenthome.project import locate
from agenthome.project.context import Context
from agenthome.results.agents import Command
from agenthome.sessions import conversation
from agenthome.sessions.process import environment
from agenthome.sessions.runtimes import provider_errors, registry
from agenthome.sessions.supervisor.headless import HeadlessRun

AWS_SECRET = "/madeUp" + "x" * 33
CLOUD = {
    "AWS_PROFILE": "work",
    "AWS_SECRET_ACCESS_KEY": AWS_SECRET,
    "CLOUD_ML_REGION": "europe-west1",
    "GOOGLE_APPLICATION_CREDENTIALS": "/keys/mine.json",
}
AWS = {"AWS_PROFILE", "AWS_SECRET_ACCESS_KEY"}
BEDROCK = json.dumps({"env": {"CLAUDE_CODE_USE_BEDROCK": 1}})


def given(repo, runtime="claude-code"):
    context = Context(locate.locate(repo))
    return environment.passed(context, registry.get(context, runtime).env)


def read(team, repo, runtime, *events):
    team.add("ana", runtime=runtime)
    agent = Context(locate.locate(repo)).agent("ana")
    run = HeadlessRun(agent, registry.built_in(runtime).adapter, Command((), repo, {}), [])
    run.read(json.dumps(event).encode() for event in events)
    return run, conversation.load(agent).used_in_all


def result(cost=0, **fields):
    base = {"type": "result", "is_error": False, "permission_denials": [], "modelUsage": {}}
    return base | {"total_cost_usd": cost} | fields


def limit(**fields):
    return {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", **fields}}


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("exceeded retry limit, last status: 429 Too Many Requests", "down"),
        ("stream disconnected before completion", "down"),
        ("Please check your plan and billing details. Please retry in 33s.", "down"),
        ("You hit your spend cap for this workspace.", "credit"),
        ("402 {}", "credit"),
        ("Your access token could not be refreshed because it has expired.", "login"),
        ("[API Error: API key not valid.]", "login"),
        ("You've hit your usage limit. Try again later.", "limit"),
        ("unexpected status 400 Bad Request: no tool is named 'rate limit'", None),
        ("the context window is full", None),
    ],
)
def test_the_cause_in_an_errors_words(message, cause):
    outage = provider_errors.from_error(message)
    assert (outage and outage.cause) == cause


def test_the_time_at_which_codex_says_to_try_again():
    def reset(words):
        return provider_errors.from_error(
            f"You hit your usage limit. Try again at {words}."
        ).resets_at

    assert f"{datetime.fromtimestamp(reset('12:05 AM')):%H:%M}" == "00:05"
    assert reset("Jan 2nd, 2031 5:18 PM") == datetime(2031, 1, 2, 17, 18).timestamp()
    assert reset("Feb 31st, 2031 5:18 PM") is None


@pytest.mark.parametrize(
    ("events", "cause"),
    [
        ([limit(resetsAt="soon"), result(is_error=True)], "limit"),
        ([limit(rateLimitType="overage"), result(is_error=True)], "credit"),
        ([limit(status="allowed_warning"), result(is_error=True, api_error_status=400)], None),
        ([result(is_error=True, terminal_reason="max_turns", result="a usage limit")], None),
        ([limit(), result(is_error=True), {"type": "system", "subtype": "init"}, result()], None),
    ],
)
def test_the_cause_in_claude_codes_events(team, repo, events, cause):
    run, _ = read(team, repo, "claude-code", *events)
    assert (run.outage and run.outage.cause) == cause


def test_a_subscription_costs_only_its_extra_usage(team, repo):
    start = {"type": "system", "subtype": "init", "apiKeySource": "none"}
    events = (start, result(3), start, limit(isUsingOverage=True), result(4))
    run, used = read(team, repo, "claude-code", *events)
    assert used.cost_usd == 1 and run.outage is None


@pytest.mark.parametrize(("login", "cost"), [("oauth", None), ("api_key", 2)])
def test_pi_on_a_subscription_has_no_cost(team, repo, login, cost):
    write(Path.home(), {".pi/agent/auth.json": json.dumps({"anthropic": {"type": login}})})
    message = {"role": "assistant", "provider": "anthropic", "content": []}
    message["usage"] = {"totalTokens": 5, "cost": {"total": 2}}
    _, used = read(team, repo, "pi", {"type": "message_end", "message": message})
    assert (used.tokens, used.cost_usd) == (5, cost)


@pytest.mark.parametrize(
    ("runtime", "switch", "files", "expected"),
    [
        ("claude-code", "CLAUDE_CODE_USE_BEDROCK=0", {}, set()),
        ("claude-code", "CLAUDE_CODE_USE_BEDROCK=1", {}, AWS),
        ("claude-code", "CLAUDE_CODE_USE_VERTEX=true", {}, CLOUD.keys() - AWS),
        ("claude-code", "A=1", {".claude/settings.json": BEDROCK}, AWS),
        ("claude-code", "A=1", {".claude/settings.json": '{"env": 3'}, set()),
        ("codex", "CLAUDE_CODE_USE_BEDROCK=1", {}, set()),
        ("codex", "A=1", {".codex/config.toml": "model_provider = 'amazon-bedrock'"}, AWS),
        ("gemini", "GOOGLE_GENAI_USE_VERTEXAI=true", {}, {"GOOGLE_APPLICATION_CREDENTIALS"}),
    ],
)
def test_a_cloud_gets_its_variables_only_when_it_is_on(
    repo, monkeypatch, runtime, switch, files, expected
):
    for name, value in (*CLOUD.items(), switch.split("=")):
        monkeypatch.setenv(name, value)
    write(Path.home(), files)
    assert given(repo, runtime).keys() & CLOUD == expected


def test_a_repo_that_turns_a_cloud_on_gets_no_keys_and_they_are_masked(repo, monkeypatch):
    for name, value in CLOUD.items():
        monkeypatch.setenv(name, value)
    write(repo, {".claude/settings.json": BEDROCK})
    assert given(repo).keys() & CLOUD == {"AWS_PROFILE"}
    masked = Context(locate.locate(repo)).masked(f"{AWS_SECRET} /keys/mine.json")
    assert masked == "[AWS_SECRET_ACCESS_KEY] /keys/mine.json"


@pytest.mark.parametrize("folder", ["", "elsewhere"])
def test_a_declined_key_goes_to_no_agent_and_no_host(team, repo, monkeypatch, folder):
    key = "made-up-" + "k" * 40
    monkeypatch.setenv("ANTHROPIC_API_KEY", key)
    if folder:
        monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(Path.home() / folder))
    configure(repo, "pass_env = ['ANTHROPIC_API_KEY']")
    assert "ANTHROPIC_API_KEY" in given(repo)
    config = {"history": "x" * (2 << 20), "customApiKeyResponses": {"rejected": [key[-20:]]}}
    write(Path.home() / folder, {".claude.json": json.dumps(config)})
    team.add("ana", runtime="claude-code")
    ana = Context(locate.locate(repo)).agent("ana")
    assert "ANTHROPIC_API_KEY" not in given(repo) | supplies._variables(ana)
    patterns = registry.get(ana.context, "claude-code").env
    assert "ANTHROPIC_API_KEY" not in environment.held_back(ana, patterns)
