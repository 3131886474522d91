"""The note on a landed commit is enough to repeat its evidence."""

import re

import pytest
from helpers import commit, configure, deliver, git, run, said, script, write
from victim import begun

CHECK = """test -e 'set up'
for t in tests/test_*.sh; do sh -e "$t" || exit; done"""
WORK = {"src/app.py": "fixed\n", "tests/test_fix.sh": "grep -q fixed src/app.py\n"}


@pytest.fixture
def ana(team, repo):
    commit(repo, {"tests/test_app.sh": "true\n"})
    configure(repo, f"hooks.setup = \"touch 'set up'\"\nland.check = '''{CHECK}'''")
    agent = team.add("ana")
    commit(agent.worktree, WORK)
    return agent


def note(repo, revision="main"):
    return git(repo, "notes", "--ref=agenthome", "show", revision)


def test_following_it_repeats_the_result_after_gc_and_in_a_clone(team, repo, ana, tmp_path):
    commit(repo, {"other": "main has moved\n"})
    team.land("ana", squash=True, prove=True)
    commit(ana.worktree, {"src/lib.py": "a later land\n"})
    team.land("ana")
    team.retire("ana")
    git(repo, "reflog", "expire", "--expire=now", "--all")
    git(repo, "gc", "-q", "--prune=now")
    git(tmp_path, "clone", "-q", "--no-local", repo, "clone")
    clone = tmp_path / "clone"
    git(clone, "fetch", "-q", "origin", "refs/notes/agenthome:refs/notes/agenthome")

    heading, _, commands, commits = note(clone, "main^").split("\n\n")
    assert heading.startswith("Evidence: proven\n")
    expected = re.findall(r"^(\w+) .*: (.*)$", commits, re.M)
    assert [ending for _, ending in expected][::2] == ["passed", "passed"]
    assert expected[0][0] == git(repo, "rev-parse", "main^")
    for checked, ending in expected:
        git(clone, "worktree", "add", "-q", "--detach", tmp_path / checked, checked)
        status = run(tmp_path / checked, "sh", "-ec", commands, status=None).returncode
        assert ending == (f"land.check exited with status {status}" if status else "passed")


def test_every_land_has_one(team, repo, ana):
    team.land("ana", no_check=True)
    assert note(repo).startswith("Evidence: untested\n") and "sh -c" not in note(repo)
    commit(ana.worktree, {"src/lib.py": "more\n"})
    team.land("ana")
    written = note(repo)
    assert written.startswith("Evidence: tested\n") and "with the change: passed" in written
    team.land("ana")
    assert note(repo) == written


def test_a_persons_notes_stay(team, repo, ana):
    git(repo, "config", "core.notesRef", "refs/notes/mine")
    for ref in ("commits", "mine", "agenthome"):
        git(repo, "notes", f"--ref={ref}", "add", "-m", "My own", "ana")
    team.land("ana", prove=True)
    assert note(repo).startswith("My own\n\nEvidence: proven\n")
    for ref in ("commits", "mine"):
        assert git(repo, "notes", f"--ref={ref}", "show", "main") == "My own"


def test_secrets_are_masked(team, repo, ana, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "it's-a-made-up-token")
    check = ': "it\'s-a-made-up-token" https://me:password@example.org'
    write(repo, {"agenthome.toml": f"land.check = '''{check}'''"})
    team.trust()
    team.land("ana")
    assert "example.org" in note(repo)
    assert "made-up" not in note(repo) and "password" not in note(repo)


def test_a_note_that_cannot_be_written_does_not_fail_the_land(team, repo, ana, events):
    write(repo, {".git/refs/notes/agenthome.lock": ""})
    landed = team.land("ana", prove=True)
    assert (landed.evidence, landed.after) == ("proven", git(repo, "rev-parse", "main"))
    assert "was not saved in refs/notes/agenthome" in said(events, "warning")


@pytest.mark.parametrize("then", ["land", "assign"])
def test_a_kill_just_after_main_moves_loses_no_evidence(team, repo, ana, tmp_path, then):
    deliver(team, "ana", {"more": "x"}, "Fix it")
    pid = tmp_path / "pid"
    kill = f"until [ -s {pid} ]; do sleep 0.01; done; kill -9 $(cat {pid})"
    hook = script(repo / ".git/hooks/post-merge", kill)
    with begun(repo, "land", "ana", "prove") as child:
        pid.write_text(str(child.pid))
        child.join()
    hook.unlink()
    assert note(repo).startswith("Evidence: proven\n")
    commit(repo, {"later": "x"})
    if then == "land":
        team.land("ana")
    else:
        team.assign("ana", "More")
    (task,) = (task for task in team.tasks() if task.state == "landed")
    assert task.evidence == "proven"
