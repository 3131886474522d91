import os
import sys

import pytest
from helpers import (
    as_agent,
    commit,
    configure,
    git,
    git_version,
    make_repo,
    need,
    run,
    script,
    sh,
    write,
)

from agenthome import Team

MISTAKES = [
    "git update-ref refs/heads/main HEAD",
    "git update-ref -d refs/heads/main",
    "git update-ref -d refs/heads/main $(git rev-parse main)",
    "git update-ref refs/heads/bob HEAD",
    "git update-ref -d refs/heads/bob",
    "git update-ref main-worktree/HEAD HEAD",
    "git branch -f main HEAD",
    "git branch -D main",
    "git branch -D bob",
    "git branch -m main old",
    "git branch -M main",
    "git branch -m other",
    "git checkout main",
    "git switch bob",
    "git checkout -B main",
    "git switch -C bob",
    "git checkout --ignore-other-worktrees main",
    "git switch --ignore-other-worktrees bob",
    "git rebase ana main",
    "git fetch . +ana:main",
    "git push . +HEAD:main",
    "git push origin HEAD:main",
    "git push --force origin HEAD:refs/heads/main",
    "git push origin :main",
    "git push origin HEAD:bob",
    "git push ../../../project +HEAD:main",
    "git worktree remove ../../bob/worktree",
    "git worktree remove --force ../../bob/worktree",
]
ORDINARY = [
    "echo x >> new; git commit -am more; git commit --amend -m again",
    "git tag v1; git reset --hard HEAD~1; git cherry-pick v1",
    "git rebase main",
    "git merge --no-edit main",
    "git merge --no-edit bob",
    "git switch -c side; git commit --allow-empty -m s; git switch ana; git branch -D side",
    "git switch --detach main; git switch ana",
    "git fetch origin; git push -u origin ana; git pull",
    "git gc; git pack-refs --all; git gc --prune=now",
    "git worktree add --detach ../scratch/w; git worktree remove ../scratch/w",
    "git checkout main -- later",
]


@pytest.fixture
def origin(team, repo, tmp_path):
    git(tmp_path, "clone", "--bare", repo, "origin.git")
    git(repo, "remote", "add", "origin", tmp_path / "origin.git")
    ana, _ = team.add_many(["ana", "bob"])
    commit(ana.worktree, {"new": "x"})
    commit(repo, {"later": "x"})
    return tmp_path / "origin.git"


@pytest.mark.parametrize("layout", ["on main", "packed, with main and bob not checked out"])
def test_each_mistake_is_stopped(team, repo, origin, layout):
    worktree = team.path("ana")
    if layout != "on main":
        sh(
            repo,
            f"git switch --detach; git -C {team.path('bob')} switch --detach; git pack-refs --all",
        )

    def state():
        heads = [git(where, "status", "--porcelain=v2", "--branch") for where in (repo, worktree)]
        return (
            heads,
            git(repo, "show-ref", "--heads"),
            git(origin, "show-ref"),
            team.path("bob").exists(),
        )

    before = state()
    for mistake in MISTAKES:
        done = sh(worktree, mistake, status="fails")
        assert state() == before, mistake
        is_gits_own = (
            layout == "on main" and "update-ref" not in mistake and "origin" not in mistake
        )
        assert is_gits_own or "agenthome" in done.stderr, (mistake, done.stderr)


def test_ordinary_work_runs(team, repo, origin):
    worktree, bobs = team.path("ana"), commit(team.path("bob"), {"bobs": "x"})
    for command in ORDINARY:
        main = commit(repo, {"later": command})
        assert "agenthome:" not in sh(worktree, command).stderr, command
        assert git(repo, "rev-parse", "main", "bob").split() == [main, bobs], command


def test_the_refusal_says_what_to_do_and_leaves_uncommitted_work(team, repo, origin):
    worktree = team.path("ana")
    assert "agenthome land ana" in sh(worktree, MISTAKES[0], status="fails").stderr
    assert (
        "git push -u origin ana" in sh(worktree, "git push origin HEAD:main", status="fails").stderr
    )
    git(repo, "switch", "--detach")
    write(worktree, {"README.md": "edited"})
    sh(worktree, "git checkout main", status="fails")
    assert git(worktree, "status", "--short", "--branch") == "## ana\n M README.md"


def test_a_head_pointed_at_main_still_cannot_commit(repo, ana):
    main = git(repo, "rev-parse", "main")
    done = sh(ana.worktree, "git symbolic-ref HEAD refs/heads/main", status=None)
    assert (done.returncode != 0) == (git_version() >= (2, 46))
    sh(ana.worktree, "git commit --allow-empty -m x", status=None)
    assert git(repo, "rev-parse", "main") == main


def test_main_and_work_main_behave_as_before(team, repo, origin):
    cora = team.add("cora", "coordinator")
    sh(
        cora.work_main,
        "git merge --no-edit ana; git push origin main; git switch -c x; git branch -f main x",
    )
    assert git(repo, "log", "-1", "--format=%an") == "Lead"
    assert git(repo, "config", "core.hooksPath", status=1) == ""


def test_the_projects_hooks_get_their_arguments_stdin_and_status(team, repo, origin, tmp_path):
    log, worktree, hooks = tmp_path / "log", team.path("ana"), repo / ".git/hooks"
    for name in ("pre-commit", "commit-msg", "pre-push", "reference-transaction", "post-checkout"):
        script(hooks / name, f'echo "{name} $* <$(cat)>" >> {log}; test ! -e {tmp_path}/no-{name}')
    sh(worktree, "git commit --allow-empty -m x; git push origin ana; git switch -c side")
    tip, text = git(worktree, "rev-parse", "HEAD"), log.read_text()
    assert "pre-commit  <>" in text and "COMMIT_EDITMSG <>" in text
    assert f"pre-push origin {origin} <refs/heads/ana {tip} refs/heads/ana" in text
    assert f"{tip} refs/heads/ana>\n" in text and f"post-checkout {tip} {tip} 1" in text
    for name in ("pre-commit", "commit-msg", "reference-transaction", "pre-push"):
        (tmp_path / f"no-{name}").touch()
        sh(worktree, "git commit --allow-empty -m y; git push origin side", status="fails")
        (tmp_path / f"no-{name}").unlink()
    assert "may not" in sh(worktree, MISTAKES[0], status="fails").stderr


def test_the_projects_hooks_may_be_in_another_folder(repo, ana):
    for folder in (".husky/_", "~/hooks"):
        git(ana.worktree, "config", "core.hooksPath", folder)  # As `npm install` does.
        script(repo / os.path.expanduser(folder) / "pre-commit", f"echo '{folder} ran'; exit 1")
        assert f"{folder} ran" in sh(ana.worktree, "git commit --allow-empty -m x", status=1).stderr
        assert "may not" in sh(ana.worktree, MISTAKES[1], status="fails").stderr


def test_lfs_still_uploads_on_push(team, repo, origin):
    need("git-lfs")
    git(repo, "lfs", "install")
    sh(team.path("ana"), "git lfs track '*.bin'; echo big > a.bin; git add .; git commit -m lfs")
    git(team.path("ana"), "push", "origin", "ana")
    assert [path.read_text() for path in origin.glob("lfs/objects/*/*/*")] == ["big\n"]


def test_the_agent_is_the_author_and_the_user_commits_and_signs(team, repo, ana, tmp_path):
    need("ssh-keygen")
    run(tmp_path, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key")
    sh(repo, f"git config gpg.format ssh; git config user.signingKey {tmp_path}/key")
    git(repo, "config", "commit.gpgSign", "true")
    as_agent(team, "ana", "echo x > new; git add new; git commit -m new")
    assert git(ana.worktree, "log", "-1", "--format=%an|%cn <%ce>") == "ana|Lead <lead@example.com>"
    assert "SSH SIGNATURE" in git(ana.worktree, "cat-file", "commit", "HEAD")
    commit(repo, {"other": "x"})
    git(repo, "config", "log.showSignature", "true")  # This adds lines to each log that land reads.
    assert "SSH SIGNATURE" in git(repo, "cat-file", "commit", team.land("ana").after)


@pytest.mark.parametrize("switch", ["guard", "agent_author", "fence"])
def test_each_can_be_switched_off(team, repo, ana, switch):
    configure(repo, f"{switch} = false")
    team.refresh()
    move_main_and_back = (
        "git update-ref refs/heads/main HEAD; git update-ref refs/heads/main main@{1}"
    )
    for agent in (ana, team.add("bob")):
        as_agent(team, agent.name, "git commit --allow-empty -m x")
        is_on = {
            "agent_author": git(agent.worktree, "log", "-1", "--format=%an") == agent.name,
            "fence": (agent.home / ".git").exists(),
            "guard": sh(agent.worktree, move_main_and_back, status=None).returncode,
        }
        assert [name for name in is_on if not is_on[name]] == [switch]


def test_the_footprint_is_one_include_gone_with_the_last_agent(team, repo):
    before = (repo / ".git/config").read_text()
    team.add_many(["ana", "bob"])
    team.retire("ana")
    added = (repo / ".git/config").read_text().removeprefix(before).splitlines()
    assert len(added) == 2 and added[0].startswith("[includeIf")
    team.retire("bob")
    assert (repo / ".git/config").read_text() == before


def test_python_starts_only_to_check_a_lease(team, repo, origin, tmp_path):
    spy = script(tmp_path / "spy", f'echo >> {tmp_path}/started; exec {sys.executable} "$@"')
    write(repo, {".git/agenthome/python": f"{spy}\n"})
    sh(team.path("ana"), "; ".join(ORDINARY[:3]))
    commit(repo, {"agent-lease.json": "{}"})
    sh(team.path("ana"), "git rebase main; git switch -c side; git push origin ana; git gc")
    assert not (tmp_path / "started").exists()
    sh(team.path("ana"), "git commit --allow-empty -m x")
    assert (tmp_path / "started").read_text() == "\n"


def test_another_repo_inside_a_worktree_is_not_guarded(ana):
    nested = make_repo(ana.worktree / "nested")
    assert git(nested, "log", "--format=%an") == "Lead"
    assert Team.open(nested).whoami().name == "ana"


def test_a_renamed_main_is_still_guarded(tmp_path):
    repo = make_repo(tmp_path / "old", "-b", "master")
    ana = Team.open(repo).add("ana")
    commit(repo, {"agent-lease.json": '{"allowed_write": []}'})
    git(repo, "branch", "-m", "main")
    assert "may not" in sh(ana.worktree, MISTAKES[0], status="fails").stderr
    assert "outside" in sh(ana.worktree, "echo > README.md; git commit -am x", status=1).stderr
