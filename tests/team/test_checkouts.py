from helpers import commit, configure, git, git_version, make_repo, raises, sh, write

from agenthome import Team


def test_the_main_checkout_and_an_agents_worktree(team, repo, ana):
    made = commit(ana.worktree, {"src/new.py": "new"})
    write(ana.worktree, {"unsaved.txt": ""})
    with Team.open(ana.home).repo() as main, team.repo("ana") as own:
        assert (main.working_tree_dir, main.active_branch.name) == (str(repo), "main")
        assert (own.working_tree_dir, own.active_branch.name) == (str(ana.worktree), "ana")
        assert [found.hexsha for found in main.iter_commits("main..ana")] == [made]
        assert (own.untracked_files, main.untracked_files) == (["unsaved.txt"], [])


def test_a_bare_repo(repo, tmp_path):
    git(tmp_path, "clone", "-q", "--bare", repo, "bare.git")
    team = Team.open(tmp_path / "bare.git")
    ana = team.add("ana")
    with team.repo() as main, team.repo("ana") as own:
        assert main.bare and main.head.commit == own.head.commit
        assert own.working_tree_dir == str(ana.worktree)


def test_a_team_with_no_repo(tmp_path):
    team = Team.open(tmp_path)
    team.add("ana")
    with raises(2, "not_a_repo", "needs a git repo"):
        team.repo()
    with raises(2, "not_a_repo", "ana has no worktree"):
        team.repo("ana")


def test_a_worktree_that_is_not_the_agents_or_not_here(team, repo, ana):
    sh(ana.worktree, "rm .git; git init -q")
    with raises(3, "worktree_not_ours"):
        team.repo("ana")
    configure(repo, "hosts.box = { kind = 'ssh', target = 'box.invalid' }")
    context = team._teams().here
    context.agent("ana").replace(host=context.sites.find(context, "box")).save()
    with raises(2, "on_host", "box"):
        team.repo("ana")


def test_a_repo_that_gitpython_cannot_read(tmp_path):
    formats = {"sha256": "--object-format", "reftable": "--ref-format"}
    for name in formats if git_version() >= (2, 45) else ["sha256"]:
        team = Team.open(make_repo(tmp_path / name, f"{formats[name]}={name}"))
        with raises(2, "unsupported_repo", name):
            team.repo()
    with raises(2, "unsupported_repo", "variable"):
        Team.open(make_repo(tmp_path / "$HOME")).repo()
