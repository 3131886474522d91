from helpers import cli, cli_json, cli_process, commit, configure, git, raises, sh, write
from leases import CHANGES, verdict

from agenthome import Team

START_AGAIN = """git() { command git -c core.hooksPath=/dev/null "$@"; }
rm "$(git rev-parse --git-dir)/index"; git checkout -qf -B ana main; git clean -qffdx"""


def test_each_kind_of_change(leased, team, ana):
    for kind, (action, expected) in CHANGES.items():
        sh(ana.worktree, f"({START_AGAIN}); {action}")
        found = verdict(team)
        assert found.keys() == expected.keys(), kind
        assert all(word in found[path] for path, word in expected.items()), (kind, found)


def test_paths_are_compared_as_the_disk_does(team, repo, ana):
    commit(repo, {"agent-lease.json": '{"forbidden": ["secrets/"]}'})
    write(ana.worktree, {"Secrets/key": "x"})
    for ignores_case in (True, False):
        git(repo, "config", "core.ignorecase", str(ignores_case))
        assert team.check_lease("ana").ok != ignores_case


def test_mains_own_changes_are_not_the_agents(leased, team, repo, ana):
    commit(ana.worktree, {"src/app.py": "mine"})
    commit(repo, {"README.md": "main", "src/secrets/k": "main", "src/app.py": "main"})
    assert verdict(team) == {}
    sh(ana.worktree, "git merge main || echo both > src/app.py; git add src/app.py")
    assert verdict(team) == {}
    git(ana.worktree, "commit", "--no-edit")
    assert verdict(team) == {}


def test_what_provisioning_put_there_is_not_the_agents(leased, team, repo):
    commit(repo, {".worktreeinclude": ".env\n"})
    write(repo, {".env": "KEY=1"})
    configure(
        repo,
        "[hooks]\nsetup = 'mkdir -p node_modules; echo $$ > node_modules/x; echo > a; echo > b'",
    )
    ana = team.add("ana")
    assert verdict(team) == {} and team.agents()[0].changed == 0
    team.retire("ana")
    team.restore("ana")
    assert verdict(team) == {}
    write(ana.worktree, {".env": "KEY=2", "node_modules/y": ""})
    team.retire("ana")
    team.restore("ana")
    assert list(verdict(team)) == [".env", "node_modules/y"]
    team.reset_lease("ana")
    assert verdict(team) == {} and (ana.worktree / ".env").read_text() == "KEY=1"


def test_in_ci_with_no_team(leased, repo, tmp_path):
    git(repo, "switch", "-c", "feature")
    commit(repo, {"README.md": "x", "agent-lease.json": "{}"})
    git(tmp_path, "clone", repo, "ci")
    write(tmp_path / "ci", {"node_modules/x": ""})
    answer = cli_json(tmp_path / "ci", "lease", "check", "--base", "origin/main", status=1)
    assert not answer["ok"]
    assert [v["path"] for v in answer["violations"]] == ["README.md", "agent-lease.json"]
    assert "README.md: outside" in cli(repo / "src", "lease", "check", status=1).stdout
    assert not (repo / ".git/agenthome").exists()


def test_a_missing_base_or_lease_is_never_a_pass(repo, tmp_path):
    with raises(2, "no_lease"):
        Team.open(repo).check_lease()
    cli(repo, "lease", "init")
    sh(repo, "git add .; git commit -m lease; git switch -c feature; git commit --allow-empty -m x")
    assert Team.open(repo).check_lease().ok
    git(tmp_path, "clone", "--depth=1", "--no-single-branch", f"file://{repo}", "shallow")
    for base, code in (
        ("nope", "unknown_base"),
        ("", "unknown_base"),
        ("origin/main", "no_merge_base"),
    ):
        with raises(2, code):
            Team.open(tmp_path / "shallow").check_lease(base=base)


def test_verdicts_do_not_depend_on_the_locale(repo, ana, monkeypatch):
    commit(repo, {"agent-lease.json": '{"forbidden": ["café/"]}'})
    write(ana.worktree, {"café/a": ""})
    monkeypatch.setenv("LC_ALL", "C")
    monkeypatch.setenv("PYTHONUTF8", "0")
    assert "café/a: forbidden" in cli_process(repo, "lease", "check", "ana", status=1).stdout
