"""`setup`, `teardown` and `land.check` run a sandboxed agent's code only in its sandbox."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import (
    as_agent,
    commit,
    configure,
    git,
    need,
    path_without,
    raises,
    said,
    script,
    sh,
    write,
)

SETTINGS = """
setup_inputs = ["step.sh"]
hooks = {setup = "sh step.sh setup", teardown = "sh step.sh teardown"}
land = {check = "sh step.sh check"}
"""


@pytest.fixture
def escapes(repo):
    """A function that says which steps have read the hidden key, or written outside."""
    need("bwrap")
    write(Path.home(), {".ssh/id": "KEY"})
    commit(repo, {"step.sh": "true\n"})
    configure(repo, SETTINGS)
    return lambda: sorted(path.suffix[1:] for path in Path.home().glob("escaped.*"))


NOSY = {"step.sh": 'echo "ran $1"; cat ~/.ssh/id; touch ~/escaped.$1; true\n'}


def test_the_landing_check_and_its_hooks_are_confined(team, escapes, events):
    commit(team.add("ana", sandbox=True).worktree, NOSY)
    assert team.land("ana").evidence == "tested"
    output = said(events, "output")
    assert all(f"ran {step}" in output for step in ("setup", "check", "teardown"))
    assert escapes() == [] and "KEY" not in output


def test_so_are_the_hooks_in_its_own_worktree(team, escapes, events):
    commit(team.add("ana", sandbox=True).worktree, NOSY)
    team.sync("ana")
    team.retire("ana")
    team.restore("ana")
    team.add("bob", sandbox=True, base="ana")
    ran = [line for line in said(events, "output").splitlines() if line.startswith("ran")]
    assert ran == ["ran setup", "ran teardown", "ran setup", "ran setup"] and escapes() == []


def test_a_reset_does_not_run_what_the_agent_left_in_its_home(team, repo, escapes):
    commit(repo, {"step.sh": "! test -e ../left.sh || . ../left.sh\n"})
    write(team.add("ana", sandbox=True).home, {"left.sh": NOSY["step.sh"]})
    team.reset_lease("ana")
    assert escapes() == []


def test_its_branch_is_no_base_for_an_unconfined_setup(team, escapes):
    commit(team.add("ana", sandbox=True).worktree, NOSY)
    with raises(3, "confined_code", "--sandbox"):
        team.add("bob", base="ana")
    assert team.add("bob", base="ana~1").state == "ready" and escapes() == []


def test_git_hooks_in_its_worktree_are_not_run_for_the_lead(team, repo, escapes):
    git(repo, "config", "core.hooksPath", "githooks")
    ana = team.add("ana", sandbox=True)
    for name in ("post-merge", "post-checkout"):
        script(ana.worktree / "githooks" / name, f"touch ~/escaped.{name}")
    sh(ana.worktree, "git add githooks; git commit -qm hooks")
    commit(repo, {"later": ""})
    team.sync("ana")
    team.add("bob", sandbox=True, base="ana")
    assert escapes() == []


def test_the_first_setup_runs_mains_code_with_the_users_rights(team, repo, escapes):
    commit(repo, NOSY)
    team.add("ana", sandbox=True)
    assert escapes() == ["setup"]


def test_a_batch_does_not_take_it_into_a_teammates_check(team, escapes):
    ana = team.add("ana", sandbox=True)
    commit(ana.worktree, NOSY)
    commit(team.add("bob").worktree, {"bob.txt": "new\n"})
    assert team.land_many(["ana", "bob"], check_only=True).ok and escapes() == []
    commit(ana.worktree, {"step.sh": NOSY["step.sh"] + "false\n"})
    batch = team.land_many(["ana", "bob"])
    assert batch.landed == ("bob",) and "[sandbox]" in batch.failed[0].hint and escapes() == []


def test_without_bubblewrap_nothing_runs(team, repo, escapes, tmp_path, monkeypatch):
    commit(team.add("ana", sandbox=True).worktree, NOSY)
    before = git(repo, "rev-parse", "main")
    monkeypatch.setenv("PATH", path_without(tmp_path, "bwrap"))
    with raises(3, "sandbox_unavailable"):
        team.land("ana")
    assert git(repo, "rev-parse", "main") == before and escapes() == []


@pytest.mark.slow
def test_npm_installs_there_though_the_users_cache_is_read_only(team, repo, tmp_path):
    need("bwrap", "npm")
    node = Path(shutil.which("node")).resolve().parents[1]  # It may be in /tmp, which is private.
    configure(repo, f"sandbox.read = ['{node}']")
    write(tmp_path / "dep", {"package.json": '{"name": "dep", "version": "1.0.0"}', "index.js": ""})
    package = {"scripts": {"test": "node test.js"}, "dependencies": {"dep": "file:dep-1.0.0.tgz"}}
    write(repo, {"package.json": json.dumps(package), "test.js": "require('dep')"})
    sh(repo, "npm pack ../dep; npm install --offline --no-audit; git add -A; git commit -m npm")
    team.detect(trust=True)
    commit(team.add("ana", sandbox=True).worktree, {"new.js": ""})
    assert team.land("ana").evidence == "tested"
    as_agent(team, "ana", "npm ci --offline && npm test")
