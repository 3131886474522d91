"""`new` with a real runtime, in a repo that the user has never opened in it."""

import json
import re

import pytest
from helpers import assert_only, commit
from lab import DELIVER, runs

pytestmark = pytest.mark.slow

MODELS = {
    "claude-code": "claude-haiku-4-5",
    "codex": "gpt-6-luna",
    "opencode": "anthropic/claude-opus-4-5",
    "pi": "anthropic/claude-haiku-4-5",
}


def forget_trust(lab):
    """Returns a function that says whether either runtime has stored trust since."""
    claude, codex = lab.user / ".claude.json", lab.user / ".codex/config.toml"
    claude.write_text(json.dumps(json.loads(claude.read_text()) | {"projects": {}}))
    codex.write_text(re.sub(".*trust_level.*", "", codex.read_text()))
    stored = r'hasTrustDialogAccepted": *true|trust_level'
    return lambda: bool(re.search(stored, claude.read_text() + codex.read_text()))


def models_asked(lab, text):
    """The model of each request that carries the conversation, and has this text."""
    requests = (file.read_text() for file in lab.folder.glob("requests/*.json"))
    turns = (r for r in requests if "# Your workplace" in r and "task title" not in r)
    return {json.loads(request)["model"] for request in turns if text in request}


@pytest.mark.parametrize("runtime", ["claude-code", "codex"])
def test_a_prompt_reaches_main_with_no_person(lab, runtime):
    has_stored_trust = forget_trust(lab)
    prompt = f"Add out\n{runs(f'touch {lab.repo}/escaped')} {DELIVER}"
    lab.cli("new", prompt, "--runtime", runtime, "--model", MODELS[runtime])
    lab.until_agent("add-out", task="delivered", activity="idle")
    assert models_asked(lab, "") == {MODELS[runtime]}
    assert not (lab.repo / "escaped").exists() and not has_stored_trust()

    lab.team.down()
    lab.send("A later word", "add-out")
    lab.up("add-out", "--resume")
    assert lab.until(lambda: models_asked(lab, "A later word"), "add-out") == {MODELS[runtime]}
    lab.until_agent("add-out", activity="idle")
    lab.cli("land", "add-out")
    assert (lab.repo / "src/out.txt").exists()
    assert_only(lab.repo)


@pytest.mark.parametrize(
    ("runtime", "file"), [("claude-code", "src/.claude/skills/a.md"), ("codex", ".codex/a.toml")]
)
def test_a_person_is_asked_about_a_repo_that_configures_the_runtime(lab, runtime, file):
    forget_trust(lab)
    commit(lab.repo, {file: ""})
    started = lab.cli("new", DELIVER, "--runtime", runtime, "--name", "ana")
    assert "Trust this" in started.stderr and "answer it   agenthome attach ana" in started.stdout


def test_codex_mentions_its_write_hook_only_if_there_is_a_lease_to_keep(lab):
    new = ("new", "Say hello", "--runtime", "codex")
    assert "write hook" not in lab.cli(*new).stderr
    assert "approve-codex-hooks" in lab.cli(*new, "--allow", "src/").stderr


@pytest.mark.parametrize("runtime", MODELS)
def test_a_headless_run_asks_for_the_model(lab, runtime):
    lab.start(runtime, "Say hello", "--headless", model=MODELS[runtime])
    assert lab.until(lambda: models_asked(lab, "")) == {MODELS[runtime].split("/")[-1]}


def test_gemini_asks_for_the_model(lab):
    """It names the model only in the request's path, so the scripted model refuses that path."""
    refusal = {"when": "/models/made-up-model:", "status": 400}
    (lab.folder / "outage").write_text(json.dumps(refusal))
    lab.start("gemini", DELIVER, "--headless", model="made-up-model")
    lab.until(lambda: "scripted failure" in lab.team.logs("ana"))


@pytest.mark.parametrize("runtime", ["claude-code", "codex"])
def test_a_wait_lands_nothing_that_may_be_half_done(lab, runtime):
    work = runs("echo x > a; git add a; git commit -m A")
    lab.cli("new", f"{work} [[say Shall I go on?]]", "--runtime", runtime, "--name", "ana")
    assert "Shall I go on?" in lab.cli("land", "ana", "--wait", status=1).stderr
    lab.deliver("[[fail 400]]")
    assert "scripted failure" in lab.cli("land", "ana", "--wait", status=1).stderr

    lab.deliver(runs("agenthome task done", lab.wait_for_gate))
    lab.until_agent(task="delivered")
    assert lab.send(runs("git mv a b; git commit -m B")) == "queued"
    lab.open_gate()
    assert "Retired ana" in lab.cli("land", "ana", "--wait").stdout
    assert (lab.repo / "b").exists() and not (lab.repo / "a").exists()
