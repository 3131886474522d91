"""Limits, logins and bills, with real runtimes and a provider that refuses them."""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from helpers import configure, eventually, write
from lab import DELIVER, KEY

pytestmark = pytest.mark.slow

NO_KEY = ("-u", "ANTHROPIC_API_KEY")
ZONE = "Asia/Kolkata"


def prepare(lab, runtime, settings="", goal=DELIVER):
    """Queue a task, for runtimes that give up at a provider's first refusal."""
    passed = "pass_env = ['CLAUDE_CODE_MAX_RETRIES']"
    notify = f"hooks.notify = 'cat >> {lab.folder}/notified'"
    configure(lab.repo, f"runtime = '{runtime}'\n{passed}\n{notify}\n{settings}")
    config = lab.user / ".codex/config.toml"
    no_retries = "request_max_retries = 0, stream_max_retries = 0, env_key"
    config.write_text(config.read_text().replace("env_key", no_retries))
    lab.team.add_task(goal, id="a")


def subscribe(lab):
    login = {"accessToken": "made-up-login", "expiresAt": 4e12, "subscriptionType": "max"}
    login["scopes"] = ["user:inference", "user:profile"]
    write(lab.user, {".claude/.credentials.json": json.dumps({"claudeAiOauth": login})})


def refuse(lab, status, error=None, **more):
    (lab.folder / "outage").write_text(json.dumps({"status": status, "error": error, **more}))


def agenthome(lab, *args, env=(), status=0):
    variables = (*env, "CLAUDE_CODE_MAX_RETRIES=0", f"TZ={ZONE}")
    return lab.inside("env", *variables, sys.executable, "-m", "agenthome", *args, status=status)


def run(lab, *flags, **options):
    return agenthome(lab, "run", "--attempts", "1", "--timeout", "200", *flags, **options)


def run_past_refusal(lab, env=()):
    """Returns the reason for which the task waited. The wait is cut short."""
    with ThreadPoolExecutor() as pool:
        finished = pool.submit(run, lab, env=env)
        reason = eventually(lambda: finished.done() or lab.team.task("a").reason, 200)
        (lab.folder / "outage").unlink()
        if "usage limit:" in str(reason):
            lab.team.retry_task("a")
    finished.result()
    assert_landed_at_once(lab)
    return reason


def assert_landed_at_once(lab):
    task = lab.team.task("a")
    assert (task.state, task.attempts) == ("landed", 1)


def plan_limit(claim, reset):
    headers = {"status": "rejected", "reset": str(reset), "representative-claim": claim}
    if claim == "overage":
        headers |= {"overage-status": "rejected", "overage-disabled-reason": "out_of_credits"}
    return {f"anthropic-ratelimit-unified-{name}": value for name, value in headers.items()}


def clock(moment):
    return f"{datetime.fromtimestamp(moment, ZoneInfo(ZONE)):%H:%M %Z}"


@pytest.mark.parametrize(("claim", "hours"), [("five_hour", 2), ("seven_day", 70), ("overage", 2)])
def test_claude_code_waits_for_the_reset_of_its_plan(lab, claim, hours):
    prepare(lab, "claude-code")
    subscribe(lab)
    reset = int(time.time()) + hours * 3600
    refuse(lab, 429, {"type": "rate_limit_error"}, headers=plan_limit(claim, reset))
    assert f"{clock(reset)}, claude-code is at its usage limit" in run_past_refusal(lab, NO_KEY)


@pytest.mark.parametrize("minutes", [10, 70 * 60])
def test_codex_waits_for_the_reset_that_it_names(lab, minutes):
    prepare(lab, "codex")
    reset = int(time.time()) + minutes * 60
    refuse(lab, 429, {"type": "usage_limit_reached", "resets_at": reset, "plan_type": "plus"})
    assert f"{clock(reset)}, codex is at its usage limit" in run_past_refusal(lab)


@pytest.mark.parametrize(
    ("runtime", "status", "error"),
    [
        ("claude-code", 429, {"type": "rate_limit_error"}),
        ("claude-code", 529, {"type": "overloaded_error", "message": "Overloaded"}),
        ("codex", 429, {}),
        ("codex", 503, {"code": "server_is_overloaded"}),
    ],
)
def test_a_busy_provider_is_tried_again(lab, runtime, status, error):
    prepare(lab, runtime)
    refuse(lab, status, error)
    assert "its provider is not available" in run_past_refusal(lab)


EXPIRED = {"type": "authentication_error", "message": "It has expired."}
NO_CREDIT = {"message": "Your credit balance is too low to access the Anthropic API."}
NO_QUOTA = {"type": "insufficient_quota", "code": "insufficient_quota"}
DEPLETED = {"x-codex-rate-limit-reached-type": "workspace_member_credits_depleted"}
SIGNED_OUT, SPENT = "is signed out", "has no credit left"


@pytest.mark.parametrize(
    ("runtime", "status", "error", "headers", "trouble"),
    [
        ("claude-code", 401, EXPIRED, {}, SIGNED_OUT),
        ("claude-code", 400, NO_CREDIT, {}, SPENT),
        ("codex", 401, EXPIRED, {}, SIGNED_OUT),
        ("codex", 429, NO_QUOTA, {}, SPENT),
        ("codex", 429, {"type": "usage_limit_reached"}, DEPLETED, SPENT),
        ("gemini", 401, {**EXPIRED, "code": 401}, {}, SIGNED_OUT),
        ("gemini", 402, {"code": 402}, {}, SPENT),
        ("opencode", 401, EXPIRED, {}, SIGNED_OUT),
        ("opencode", 400, NO_CREDIT, {}, SPENT),
        ("pi", 401, EXPIRED, {}, SIGNED_OUT),
        ("pi", 400, NO_CREDIT, {}, SPENT),
    ],
)
def test_a_refused_account_stops_the_run_and_the_next_carries_on(
    lab, runtime, status, error, headers, trouble
):
    prepare(lab, runtime)
    refuse(lab, status, error, headers=headers)
    failure = json.loads(run(lab, "--json", status=3).stdout)["error"]
    assert failure["code"] == "signed_out" and f"{runtime} {trouble}" in failure["message"]
    (notice,) = (lab.folder / "notified").read_text().splitlines()
    assert trouble in notice
    (lab.folder / "outage").unlink()
    run(lab)
    assert_landed_at_once(lab)


@pytest.mark.parametrize(
    ("runtime", "key"),
    [
        ("claude-code", "ANTHROPIC_API_KEY"),
        ("codex", "OPENAI_API_KEY"),
        ("gemini", "GEMINI_API_KEY"),
        ("opencode", "ANTHROPIC_API_KEY"),
        ("pi", "ANTHROPIC_API_KEY"),
    ],
)
def test_a_runtime_with_no_login_uses_no_attempt(lab, runtime, key):
    # With such a hook, the run cannot know beforehand.
    prepare(lab, runtime, "hooks.identity_create = 'true'")
    without = ("-u", key, "-u", "OPENAI_API_KEY", "-u", "GEMINI_API_KEY")
    assert f"{runtime} is signed out: " in run(lab, env=without, status=3).stderr
    run(lab)
    assert_landed_at_once(lab)


@pytest.mark.parametrize("runtime", ["claude-code", "codex"])
def test_a_signed_out_runtime_is_found_beforehand(lab, runtime):
    prepare(lab, runtime)
    assert f"{runtime} uses the " in run(lab, "--dry-run").stderr
    agenthome(lab, "doctor")
    (lab.user / ".codex/config.toml").write_text("")
    without = (*NO_KEY, "-u", "OPENAI_API_KEY")
    for command, status in (("doctor", 1), ("run --dry-run", 3), ("run", 3)):
        done = agenthome(lab, *command.split(), env=without, status=status)
        assert f"{runtime} is signed out" in done.stdout + done.stderr
    assert lab.team.task("a").attempts == 0 and not lab.requests()
    for account in ("CLAUDE_CODE_USE_BEDROCK=1", "ANTHROPIC_AUTH_TOKEN=made-up"):
        run(lab, "--dry-run", env=(*without, account, "CODEX_API_KEY=made-up"))


def test_codex_carries_on_in_the_worktree_that_claude_code_had(lab):
    prepare(lab, "claude-code", "runtimes.claude-code.fallback = 'codex'")
    subscribe(lab)
    limit = plan_limit("five_hour", int(time.time()) + 7200)
    refuse(lab, 429, {"type": "rate_limit_error"}, headers=limit, when="/messages")
    assert "codex takes over from claude-code" in run(lab, env=NO_KEY).stderr
    assert_landed_at_once(lab)
    assert lab.heard("Another agent began this task")


@pytest.mark.parametrize("is_in_settings", [False, True])
def test_a_declined_key_is_not_sent_and_a_subscription_costs_nothing(lab, is_in_settings):
    prepare(lab, "claude-code")
    subscribe(lab)
    config = json.loads((lab.user / ".claude.json").read_text())
    config["customApiKeyResponses"] = {"approved": [], "rejected": [KEY]}
    write(lab.user, {".claude.json": json.dumps(config)})
    if is_in_settings:
        settings = json.loads((lab.user / ".claude/settings.json").read_text())
        settings["env"]["ANTHROPIC_API_KEY"] = KEY
        write(lab.user, {".claude/settings.json": json.dumps(settings)})
    refuse(lab, 400, when=f": {KEY}\n")
    done = run(lab)
    assert "claude-code uses a Claude subscription (max)" in done.stderr and "$" not in done.stdout
    (attempt,) = lab.team.task("a").history
    assert attempt.tokens and attempt.cost_usd is None


def test_a_server_in_the_background_does_not_hold_up_the_task(lab):
    server = json.dumps({"command": "sleep 900", "run_in_background": True})
    prepare(lab, "claude-code", goal=f"[[call Bash {server}]] {DELIVER}")
    run(lab)
    assert_landed_at_once(lab)
    assert lab.heard("running in background")
    # The run itself would have stopped it otherwise.
    stops = [event.message for event in lab.team.events() if event.kind == "stopped"]
    assert stops == ["it exited with status 0"]
