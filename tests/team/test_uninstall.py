import os
import pty
import signal
import sys
from itertools import count
from pathlib import Path

import pytest
from helpers import (
    as_agent,
    branches,
    cli,
    cli_json,
    cli_process,
    commit,
    configure,
    deliver,
    git,
    homes_of,
    make_repo,
    need,
    raises,
    run,
    script,
    sh,
    snapshot,
    tree,
    write,
)

from agenthome import Team
from agenthome.project.store import locks

# Git's own work on the history changes these.
HISTORY = ("objects", "logs", "refs", "index", "ORIG_HEAD", "COMMIT_EDITMSG", "packed-refs")


def outside_history(repo):
    """Every file of the repo's git dir, and the names of all the other files around it."""
    git_dir = tree(repo / ".git", skip=HISTORY)
    git_dir.pop("AUTO_MERGE", None)
    in_home = [path for path in Path.home().rglob("*") if not path.is_dir()]
    other_refs = [ref for ref in git(repo, "show-ref").split() if "agenthome" in ref]
    status = git(repo, "status", "--porcelain", "--ignored")
    return git_dir, sorted(repo.parent.iterdir()), sorted(in_home), other_refs, status


@pytest.mark.parametrize("homes", ["", "homes_dir = 'agents/instances'"])
def test_a_purge_leaves_the_repo_as_it_was(team, repo, tmp_path, homes):
    need("tmux")
    sh(repo, f"git submodule -q add {make_repo(tmp_path / 'lib')} lib; git commit -qm lib")
    sh(repo, "git submodule -q deinit lib; rm -rf .git/modules")
    configure(repo, f"{homes}\nland.check = 'true'\nhooks.setup = 'true'", trust=False)
    script(repo / ".git/hooks/pre-commit", "true")
    write(repo, {".git/info/exclude": "# mine\n*.tmp"})
    before = outside_history(repo)

    team.trust()
    team.add_many(["ana", "cora@coordinator"])
    team.add("bob", runtime="shell", home=repo / "elsewhere", start=True)
    team.fill_spares(1)
    deliver(team, "ana", {"landed": "x"}, "Do it")
    team.land("ana")
    commit(team.path("bob"), {"unlanded": "x"})
    assert "Uninstalled." in cli(repo, "uninstall", "--purge", "--yes").stdout
    assert outside_history(repo) == before and not (repo / "agents").exists()
    assert branches(repo) == ["bob", "main"]
    assert not run(repo, "tmux", "list-sessions", status=None).stdout
    assert "Nothing to uninstall." in cli(repo, "uninstall", "--purge").stdout
    assert outside_history(repo) == before


def test_the_archives_stay_and_still_restore(team, repo, tmp_path):
    sh(repo, f"git submodule -q add {make_repo(tmp_path / 'lib')} lib; git commit -qm lib")
    sh(repo, "git submodule -q deinit lib; rm -rf .git/modules")
    configure(repo, "hooks.setup = 'true'")
    config = (repo / ".git/config").read_bytes()
    ana = team.add("ana")
    team.assign("ana", "Do it")
    sh(ana.worktree, "echo staged > new; git add new; echo later > new; echo x > .env")
    before = snapshot(ana)
    result = cli_json(repo, "uninstall")
    assert ([agent["name"] for agent in result["agents"]], result["lost"]) == (["ana"], [])
    assert (repo / ".git/config").read_bytes() == config and not homes_of(repo).exists()
    assert not (repo / ".git/agenthome/guard").exists() and not (repo / ".git/worktrees").exists()
    assert team.uninstall().removed == ()
    git(repo, "gc", "-q", "--prune=now")
    team.restore("ana")
    assert snapshot(ana) == before and team.doctor().ok and team.agents()[0].task == "assigned"
    assert not git(ana.worktree, "submodule", "status").startswith("-")


def test_it_says_what_would_be_lost_and_needs_yes_for_that(team, repo):
    ana, bob, tidy = team.add_many(["ana", "bob", "tidy"])
    team.set_secret("ana", "API_KEY", "a-made-up-value")
    for agent in (ana, bob):
        commit(agent.worktree, {"committed": agent.name})
        write(agent.worktree, {"loose": "x", "README.md": "edit", "node_modules/.cache/a": ""})
    write(bob.home, {"reports/why.md": "x"})
    write(ana.worktree, {f"build/{number}": "" for number in range(9)})
    commit(tidy.worktree, {"tidy": "x"})
    team.retire_many(["bob", "tidy"], force=True)
    only_in_archive = git(repo, "rev-parse", "--short", "bob")
    git(repo, "branch", "-D", "bob")
    assert team.uninstall(dry_run=True).lost == ("ana: 1 secret (API_KEY)",)
    refused = cli_json(repo, "uninstall", "--purge", status=3)
    assert refused["error"]["code"] == "would_lose_work"
    assert refused["lost"] == [
        "ana: 1 secret (API_KEY)",
        "ana: 11 uncommitted files (README.md, loose, build/)",
        f"bob's archive: 1 unlanded commit ({only_in_archive})",
        "bob's archive: 2 uncommitted files (README.md, loose)",
        "bob's archive: 1 note (reports/why.md)",
        "the means to restore ana, bob, tidy",
    ]
    assert refused["kept"] == ["the branch ana", "the branch tidy"]
    assert "API_KEY" in cli(repo, "uninstall", status=3).stdout
    assert [agent.name for agent in team.agents()] == ["ana"]


def test_it_names_commits_in_submodules_and_notes_anywhere_in_a_home(team, repo, tmp_path):
    sh(repo, f"git submodule -q add {make_repo(tmp_path / 'lib')} lib; git commit -qm lib")
    ana, _ = team.add_many(["ana", "tidy"])
    sh(ana.worktree, "git -C lib commit -q --allow-empty -m Mine; git commit -qam Bump")
    write(ana.home, {"plan.md": "x"})
    commits = "its commits in the submodule lib, unless they were pushed"
    assert team.uninstall(purge=True, dry_run=True).lost[:-1] == (
        f"ana: {commits}",
        "ana: 1 note (plan.md)",
    )
    team.uninstall()
    lost = team.uninstall(purge=True, dry_run=True).lost
    assert {f"ana's archive: {commits}", "ana's archive: 1 note (plan.md)"} <= {*lost}
    assert not any(line.startswith("tidy") for line in lost)


def test_on_a_terminal_it_asks(team, repo, ana):
    for answer, status, left in ((b"\n", 3, 1), (b"y\n", 0, 0)):
        typing, terminal = pty.openpty()
        os.write(typing, answer)
        done = sh(repo, f"agenthome uninstall < {os.ttyname(terminal)}", status=status)
        os.close(typing)
        os.close(terminal)
        assert "Uninstall?" in done.stderr and len(team.agents()) == left


def test_only_settings_that_agenthome_wrote_and_git_lacks_are_purged(team, repo):
    path = team.init()
    assert team.uninstall().kept == ("agenthome.toml, which a restore needs",)
    git(repo, "add", path)
    assert "tracked" in team.uninstall(purge=True).kept[0]
    git(repo, "rm", "-q", "--cached", path)
    assert "agenthome.toml" in team.uninstall(purge=True).lost[0] and not path.exists()
    path.write_text("guard = true\n")
    assert team.uninstall(purge=True).kept == ("agenthome.toml, which is yours to delete",)
    assert path.exists() and not (repo / ".git/agenthome").exists()


def test_a_purge_names_an_archives_links_and_what_was_only_staged(team, repo, ana):
    sh(ana.worktree, "echo a > a; git add a; rm a; ln -s README.md link")
    team.retire("ana", force=True)
    assert "(a, link)" in team.uninstall(purge=True, dry_run=True).lost[0]


def test_it_is_refused_to_agents_and_during_a_run(team, repo):
    team.add("cora", "coordinator")
    assert "only a person" in as_agent(team, "cora", "agenthome uninstall --yes", status=3).stderr
    with locks.held(team._teams().here, "run", "running", 0), raises(3, "locked", "agenthome run"):
        team.uninstall()
    assert len(team.agents()) == 1


def test_other_things_in_the_folder_of_homes_stay(team, repo, ana):
    write(homes_of(repo), {"notes.txt": "mine"})
    team.uninstall(purge=True)
    assert os.listdir(homes_of(repo)) == ["notes.txt"]


def test_a_team_with_no_repo(tmp_path):
    folder = tmp_path / "plain"
    folder.mkdir()
    write(Team.open(folder).add("ana").home, {"reports/a": "x"})
    cli_process(folder, "uninstall")
    assert (Team.open(folder).restore("ana").home / "reports/a").exists()
    cli_process(folder, "uninstall", "--purge", "--yes")
    assert os.listdir(folder) == []


KILLED_AT_STEP = """
import itertools, os, signal, sys
from agenthome import Team
numbers = itertools.count(1)
def progress(event):
    if event.kind == "step" and next(numbers) == int(sys.argv[1]):
        os.kill(os.getpid(), signal.SIGKILL)
Team.open(progress=progress).uninstall(purge=True)
"""


@pytest.mark.slow
def test_it_can_be_run_again_after_a_kill_at_any_step(team, repo):
    configure(repo, "hooks.setup = 'true'", trust=False)
    before = outside_history(repo)
    for number in count(1):
        team.trust()
        write(team.add("ana").worktree, {"loose": "x"})
        team.fill_spares(1)
        done = run(repo, sys.executable, "-c", KILLED_AT_STEP, number, status=None)
        assert done.returncode in (0, -signal.SIGKILL), done.stderr
        team.uninstall(purge=True)
        assert outside_history(repo) == before and branches(repo) == ["main"]
        if done.returncode == 0:
            break
    assert number > 8
