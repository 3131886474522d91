"""A team that an earlier release made, with that release's own code, works after an upgrade."""

import os
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest
from helpers import (
    ROOT,
    as_agent,
    assert_only,
    commit,
    homes_of,
    lacking,
    need,
    run,
    script,
    sh,
    write,
    write_hook,
)

import agenthome

pytestmark = pytest.mark.git_facing

FIRST, FORMAT_2 = "c1411b2", "8af2f1c"
MAKE_TEAM = """
agenthome() { "$PYTHON" -m agenthome "$@"; }
agenthome trust --yes
agenthome team add ana=shell bob cora@coordinator old
echo sample-secret | agenthome secret set ana TOKEN
agenthome task assign ana --goal "Add a file" --output worktree/src/new.py
cd agents/instances/ana/worktree
echo new > src/new.py; git add src; git commit -qm new; agenthome task done
cd ../../../..
agenthome task verify ana
echo unsaved > agents/instances/old/worktree/src/app.py
agenthome team retire old --force
"""


@pytest.fixture
def released(repo, tmp_path, request):
    """Runs a script with the release installed in a virtualenv, and then upgrades that in place."""
    release = getattr(request, "param", FIRST)
    if run(ROOT, "git", "archive", "-o", tmp_path / "release.tar", release, status=None).returncode:
        lacking(f"this clone does not have commit {release}")
    sh(tmp_path, "mkdir release; tar -xf release.tar -C release")
    run(tmp_path, sys.executable, "-m", "venv", "--without-pip", "venv")
    (packages,), python = tmp_path.glob("venv/lib/*/site-packages"), tmp_path / "venv/bin/python"

    def install(folder):
        write(packages, {"agenthome.pth": f"{folder}\n{sysconfig.get_path('purelib')}\n"})
        found = run(repo, python, "-c", "import agenthome; print(agenthome.__file__)")
        assert found.stdout == f"{folder}/agenthome/__init__.py\n"

    def run_then_upgrade(commands):
        install(tmp_path / "release")
        sh(repo, commands, env={**os.environ, "PYTHON": str(python)})
        install(Path(agenthome.__file__).parents[1])

    commit(repo, {"agent-lease.json": '{"allowed_write": ["src/"]}'})
    return run_then_upgrade


def assert_stored_hooks_run(agent):
    """The write hook's command in the home, and the git hooks, name modules of ours by path."""
    assert write_hook(agent, "worktree/src/a.py").returncode == 0
    refused = write_hook(agent, "worktree/README.md")
    assert refused.returncode == 2 and "outside allowed_write" in refused.stderr
    refused = sh(agent.worktree, "date >> README.md; git commit -am x", status=1)
    assert "outside allowed_write" in refused.stderr
    sh(agent.worktree, "git restore README.md; date >> src/lib.py; git commit -am x")
    assert "may not" in sh(agent.worktree, "git update-ref refs/heads/main HEAD", status=128).stderr


def test_a_team_of_the_first_release_works_and_gains_the_new_guard(team, repo, released):
    released(MAKE_TEAM)
    ana, bob, _ = team.agents()
    assert (ana.task, team.doctor().problems) == ("verified", ())
    assert {note.code for note in team.doctor().notes} == {"guard_outdated"}
    assert_stored_hooks_run(bob)

    assert as_agent(team, "ana", "echo $TOKEN").stdout == "sample-secret\n"
    mistake = f"{shutil.which('git')} -C {repo} commit --allow-empty -m mistake"
    assert "may not" in as_agent(team, "ana", mistake, status=1).stderr
    assert_stored_hooks_run(bob)  # The scripts are new now, but its own settings are not.

    assert team.doctor(fix=True).notes == ()
    assert_stored_hooks_run(bob)
    assert team.land("ana").paths == ("src/new.py",)
    old = team.restore("old")
    assert (old.worktree / "src/app.py").read_text() == "unsaved\n"
    assert_stored_hooks_run(old)
    team.refresh()
    assert_only(repo, "ana", "bob", "cora", "old")


@pytest.mark.parametrize("released", [FORMAT_2], indirect=True)
def test_homes_in_the_checkout_work_on_and_the_next_goes_beside_it(team, repo, released):
    commit(repo, {"agenthome.toml": 'pass_env = []\n[land]\ncheck = "test -e src/new.py"'})
    released(MAKE_TEAM)
    assert team.doctor().problems == () and team.review_trust().trusted
    assert team.add("dan").home == homes_of(repo) / "dan"
    assert team.add("bob").home == repo / "agents/instances/bob"
    assert_stored_hooks_run(team.add("bob"))
    assert as_agent(team, "ana", "echo $TOKEN").stdout == "sample-secret\n"
    assert team.land("ana").evidence == "tested"
    assert (team.restore("old").worktree / "src/app.py").read_text() == "unsaved\n"
    assert team.path("old") == repo / "agents/instances/old/worktree"
    team.retire("ana")
    assert_only(repo, "bob", "cora", "dan", "old")


def test_an_agent_that_the_first_release_started_is_seen_and_stopped(team, released):
    need("tmux")
    released('"$PYTHON" -m agenthome team add ana=shell --start')
    assert team.agents()[0].running
    assert [agent.running for agent in team.down()] == [False]


def test_going_back_to_the_first_release_leaves_hooks_that_work(
    team, repo, ana, released, tmp_path
):
    """Its `team add` puts its own hook script back, beside this release's settings for ana."""
    # Should the hooks call each other, this ends the chain at once instead of filling the machine.
    script(next(ana.home.glob(".agenthome/**/any")), f"touch {tmp_path}/called")
    script(repo / ".git/hooks/post-commit", f"touch {tmp_path}/projects-own")
    released('"$PYTHON" -m agenthome team add bob')
    assert_stored_hooks_run(ana)
    assert (tmp_path / "projects-own").exists() and not (tmp_path / "called").exists()
    assert {problem.code for problem in team.doctor(fix=True).fixed} == {
        "guard_missing",
        "guard_outdated",
    }
    assert_only(repo, "ana", "bob")


@pytest.mark.slow
def test_an_agents_instructions_get_full_paths_at_its_next_start(repo, released):
    need("tmux")
    released('"$PYTHON" -m agenthome team add ana=shell bob=shell')
    team = agenthome.Team.open(repo)
    ana, bob = (team.path(name, home=True) / "AGENTS.md" for name in ("ana", "bob"))
    role = ana.read_text().partition("# Your workplace")[0]
    bob.write_text("Edited by hand.")
    team.up()
    team.down()
    assert ana.read_text().startswith(role) and f"{ana.parent}/TASK.md" in ana.read_text()
    assert bob.read_text() == "Edited by hand." and team.refresh(["ana"])[0].steps


def test_the_first_release_refuses_an_agent_on_a_host_and_leaves_it_alone(team, repo, released):
    store = repo / ".git/agenthome"
    stored = {
        "agents/ana.json": "hosted-record",
        "agents/ana.bak": "hosted-record",
        "archives/old.20260101T000000.000000/archive.json": "hosted-archive",
    }
    samples = {n: (ROOT / f"tests/fixtures/files/{s}.json").read_text() for n, s in stored.items()}
    write(store, samples)
    released("""
        agenthome() { "$PYTHON" -m agenthome "$@"; }
        set -- "team retire ana --force" "team up ana" "land ana" "team add ana" "team restore old"
        for words; do agenthome $words --json | grep -q newer_format; done
        agenthome doctor --fix || agenthome gc --older-than 0
        agenthome team add bob
    """)
    assert {name: (store / name).read_text() for name in stored} == samples
    assert team.retire("bob").state == "retired"
