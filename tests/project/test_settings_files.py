"""No settings file is skipped without a word, and none loosens the user's own unapproved."""

import os

import pytest
from helpers import cli, commit, configure, git, hooks, raises, said, sh, write

from agenthome import Team
from agenthome.project import locate
from agenthome.project.context import Context

SETUP = '[hooks]\nsetup = "touch set-up"\n'


def own_settings(text):
    write(os.environ["HOME"], {".config/agenthome/agenthome.toml": text})


@pytest.fixture
def bare(repo, tmp_path):
    """A bare repo in `.bare`, whose main has a `setup` hook."""
    configure(repo, SETUP, trust=False)
    git(tmp_path, "clone", "-q", "--bare", repo, "layout/.bare")
    write(tmp_path, {"layout/.git": "gitdir: ./.bare\n"})
    return tmp_path / "layout"


@pytest.mark.parametrize("has_worktree", [True, False])
def test_in_a_bare_repo_mains_settings_apply(bare, has_worktree):
    if has_worktree:
        git(bare, "worktree", "add", "-q", "main", "main")
    team = Team.open(bare / "main" if has_worktree else bare)
    with raises(3, "untrusted", "hooks.setup"):
        team.add("ana")
    team.trust()
    assert (team.add("ana").worktree / "set-up").exists()


def test_a_link_on_main_is_followed(repo, tmp_path):
    commit(repo, {"config/team.toml": SETUP})
    sh(repo, "ln -s config/team.toml agenthome.toml; git add .; git commit -m link")
    git(tmp_path, "clone", "-q", "--bare", repo, "bare.git")
    assert list(Team.open(tmp_path / "bare.git").review_trust().settings) == ["hooks.setup"]


def test_a_bare_repos_own_file_goes_on_top_of_mains(bare):
    write(bare, {"agenthome.toml": 'branch_prefix = "agents/"'})
    team = Team.open(bare)
    team.trust()
    ana = team.add("ana")
    assert ana.branch == "agents/ana" and (ana.worktree / "set-up").exists()


@pytest.mark.parametrize("has_worktree", [True, False])
def test_detection_works_in_a_bare_repo(repo, tmp_path, has_worktree):
    commit(repo, {"go.mod": "module example.com/shop\n", "shop_test.go": "package shop\n"})
    git(tmp_path, "clone", "-q", "--bare", repo, "shop.git")
    folder = tmp_path / ("main" if has_worktree else "shop.git")
    if has_worktree:
        git(tmp_path / "shop.git", "worktree", "add", "-q", folder, "main")
    team = Team.open(folder)
    assert team.detect(trust=True).path == folder / "agenthome.toml"
    trust = team.review_trust()
    assert trust.trusted and "go test" in trust.settings["land.check"]


def test_mains_settings_apply_while_the_checkout_is_on_an_older_branch(team, repo):
    git(repo, "branch", "old")
    configure(repo, SETUP + '[land]\ncheck = "test ! -e src/new.py"')
    git(repo, "switch", "-q", "old")
    ana = team.add("ana")
    assert (ana.worktree / "set-up").exists()
    commit(ana.worktree, {"src/new.py": "new\n"})
    with raises(1, "check_failed"):
        team.land("ana")


def test_a_command_that_would_ignore_a_subfolders_file_refuses(team, repo, ana):
    write(repo, {"src/agenthome.toml": SETUP, "src/deep/file": ""})
    for command in (["team", "add", "bob"], ["land", "ana"], ["trust"], ["init", "--detect"]):
        refused = cli(repo / "src/deep", *command, status=3)
        assert f"{repo}/src/agenthome.toml would be ignored" in refused.stderr
    with raises(3, "settings_ignored"):
        Team.open(repo.parent, repo=repo / "src").add("bob")
    cli(repo / "src", "team", "down")
    assert Team.open(repo / "docs").add("bob").state == "ready"


def test_an_agent_can_work_in_such_a_subfolder(team, repo):
    commit(repo, {"src/agenthome.toml": SETUP})
    ana = team.add("ana")
    team.assign("ana", "Work")
    commit(ana.worktree, {"src/new.py": "new\n"})
    cli(ana.worktree / "src", "task", "done")


def test_a_file_in_a_persons_other_worktree_is_named_if_it_differs(repo, tmp_path, events):
    configure(repo, "guard = true")
    git(repo, "worktree", "add", "-q", "-b", "mine", tmp_path / "mine")
    team = Team.open(tmp_path / "mine", progress=events.append)
    team.add("ana")
    assert said(events, "warning") == ""
    write(tmp_path / "mine", {"agenthome.toml": SETUP})
    team.add("bob")
    assert said(events, "warning").count("mine/agenthome.toml is not read") == 1


@pytest.mark.parametrize(
    ("own", "repos", "key"),
    [
        ('[land]\ncheck = "false"', '[land]\ncheck = ""', "land.check"),
        ("[land]\nreview = true", "[land]\nreview = false", "land.review"),
        ('[hooks]\nteardown = "true"', '[hooks]\nteardown = ""', "hooks.teardown"),
        ('[sandbox]\nhide = ["~/keys"]', "[sandbox]\nhide = []", "sandbox.hide"),
        ("[sandbox]\nnetwork = false", "[sandbox]\nnetwork = true", "sandbox.network"),
        ('[forge]\nurl = "https://git.example.com"', '[forge]\nurl = ""', "forge.url"),
        ('pass_env = ["A"]', "pass_env = []", "pass_env"),
        ("guard = true", "guard = false", "guard"),
        ("fence = true", "fence = false", "fence"),
        ("agent_author = true", "agent_author = false", "agent_author"),
        ("command_timeout = 60", "command_timeout = 61", "command_timeout"),
        ('disposable = ["a/"]', 'disposable = ["a/", "src/"]', "disposable"),
        ('setup_inputs = ["a"]', "setup_inputs = []", "setup_inputs"),
    ],
)
def test_the_users_own_setting_holds_until_the_repos_is_approved(team, repo, own, repos, key):
    own_settings(own)
    context = Context(locate.locate(repo))
    before = context.settings
    write(repo, {"agenthome.toml": repos})
    review = team.review_trust()
    assert not review.trusted and list(review.settings) == [key]
    assert context.reread().settings == before
    team.trust()
    assert context.reread().settings != before


def test_a_stricter_or_equal_setting_needs_no_approval(team, repo):
    own_settings('guard = false\nfence = true\ncommand_timeout = 60\ndisposable = ["a/"]')
    configure(repo, "guard = true\nfence = true\ncommand_timeout = 9\ndisposable = []", trust=False)
    assert team.review_trust().settings == {}


@pytest.mark.parametrize(
    ("own", "repos", "status"),
    [('check = "false"', 'check = ""', 3), ("review = true", "review = false", 1)],
)
def test_an_unapproved_file_does_not_switch_off_the_users_gate(team, repo, ana, own, repos, status):
    own_settings(f"[land]\n{own}")
    configure(repo, f"[land]\n{repos}", trust=False)
    commit(ana.worktree, {"src/new.py": "new\n"})
    assert "agenthome trust" in cli(repo, "land", "ana", status=status).stderr
    team.trust()
    assert team.land("ana").paths == ("src/new.py",)


def test_an_unapproved_file_does_not_switch_off_the_users_hook_or_guard(team, repo, events):
    own_settings("guard = true\n" + SETUP)
    configure(repo, "guard = false", trust=False)
    ana = team.add("ana")
    assert "guard would override your own" in said(events, "warning")
    assert "may not" in sh(ana.worktree, "git update-ref -d refs/heads/main", status="fails").stderr
    hooks(repo, setup="")
    assert not (team.add("bob").worktree / "set-up").exists()
    write(repo, {"agenthome.toml": '[hooks]\nsetup = ""\nnotify = "true"'})
    with raises(3, "untrusted", "hooks.setup"):
        team.add("cora")
