import json
import sys

import pytest
import yaml
from helpers import (
    ROOT,
    cli,
    cli_json,
    cli_process,
    commit,
    configure,
    git,
    raises,
    run,
    said,
    saved_forms,
    sh,
    write,
    write_hook,
)

from agenthome import Team

pytestmark = pytest.mark.git_facing

LEASE = {
    "repo_root": ".",
    "allowed_write": ["src/", "tests/", "package.json", "café/"],
    "forbidden": [".env", "src/secrets/", ".git/", "node_modules/"],
    "max_untracked": 1,
}
C = "git commit --no-verify -qm x"
ODD = 'docs/ a"b\n\udce9*'

# What the agent does, and a word from the reason for each path that is then a violation.
CHANGES = {
    "nothing": ("", {}),
    "inside": (f"echo x > src/app.py; echo > package.json; git add .; {C}; echo y > src/new", {}),
    "a commit": (f"echo x > README.md; {C} -a", {"README.md": "outside"}),
    "a commit, undone": (f"echo x > README.md; {C} -a; git revert --no-edit HEAD", {}),
    "forbidden, then deleted": (
        f"echo x > .env; git add -f .env; {C}; git rm -q .env; {C}",
        {".env": "history"},
    ),
    "forbidden, slipped into a merge": (
        f"""git switch -qc s; {C} --allow-empty; git switch -q ana; git merge --no-ff --no-commit s
        echo x > .env; git add -f .env; {C}; git rm -q .env; {C}""",
        {".env": "history"},
    ),
    "forbidden wins": ("mkdir src/secrets; echo x > src/secrets/k", {"src/secrets/k": "forbidden"}),
    "index only": (
        "echo x > README.md; git add .; echo hello > README.md",
        {"README.md": "outside"},
    ),
    "a working file": ("echo x > docs/guide.md", {"docs/guide.md": "outside"}),
    "untracked, outside": ("mkdir web; echo > web/package.json", {"web/package.json": "outside"}),
    "too many untracked": (
        "mkdir src/d; echo > src/d/1; echo > src/d/2",
        {"src/d/1": "max_untracked", "src/d/2": "max_untracked"},
    ),
    "renamed in": (f"git mv README.md src/; {C}", {"README.md": "outside"}),
    "renamed out": ("git mv src/app.py docs/", {"docs/app.py": "outside"}),
    "a deletion": ("rm README.md", {"README.md": "outside"}),
    "a mode": (f"chmod +x README.md; {C} -a", {"README.md": "outside"}),
    "a submodule": (
        f"git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),dep; mkdir dep; {C}",
        {"dep": "outside"},
    ),
    "assume-unchanged": (
        "git update-index --assume-unchanged README.md .gitignore; echo x > README.md",
        {"README.md": "outside"},
    ),
    "skip-worktree": (
        "git update-index --skip-worktree README.md; rm README.md",
        {"README.md": "outside"},
    ),
    "ignored and forbidden": ("echo x > .env; echo x > a.log", {".env": "forbidden"}),
    "a link named like a folder": ("ln -s src node_modules", {"node_modules": "forbidden"}),
    "a link inside": ("ln -s app.py src/link", {}),
    "a link out of the lease": ("ln -s ../README.md src/link", {"src/link": "a link"}),
    "a link out of the worktree": (
        f"ln -s /etc src/l; git add .; {C}",
        {"src/l": "outside the worktree"},
    ),
    "its own copy of the lease": (
        f"echo {{}} > agent-lease.json; echo x > README.md; {C} -a",
        {"agent-lease.json": "outside", "README.md": "outside"},
    ),
    "on its branch, from a side branch": (
        f"echo x > README.md; {C} -a; git switch -qc side main",
        {"README.md": "outside"},
    ),
    "odd names": (
        f"""mkdir café; echo > 'café/a b'; echo > '{ODD}'; git add .; {C}; echo > ':(top)x'""",
        {ODD: "outside", ":(top)x": "outside"},
    ),
}


@pytest.fixture
def leased(repo):
    commit(repo, {"agent-lease.json": json.dumps(LEASE)})


def verdict(team, name="ana", **options):
    return {v.path: v.reason for v in team.check_lease(name, **options).violations}


@pytest.mark.parametrize("kind", CHANGES)
def test_each_kind_of_change(leased, team, ana, kind):
    action, expected = CHANGES[kind]
    sh(ana.worktree, action)
    found = verdict(team)
    assert found.keys() == expected.keys()
    assert all(word in found[path] for path, word in expected.items()), found


@pytest.mark.parametrize("kind", CHANGES)
def test_reset_returns_to_a_clean_base(leased, team, repo, ana, kind):
    sh(ana.worktree, CHANGES[kind][0] + "\necho kept > kept.log")
    main = commit(repo, {"docs/later.md": "x"})
    assert team.reset_lease("ana").base == main
    assert verdict(team) == {} and team.doctor().ok and (ana.worktree / "kept.log").exists()
    assert git(ana.worktree, "status", "--short", "--branch") == "## ana"
    assert git(ana.worktree, "rev-parse", "HEAD") == main


def test_reset_says_how_to_recover_the_attempt(leased, team, repo, ana):
    commit(ana.worktree, {"README.md": "attempt"})
    commit(repo, {"README.md": "main"})
    sh(ana.worktree, "echo KEY > .env; git rebase main || true")
    commits, _, files = cli(repo, "lease", "reset", "ana").stdout.splitlines()[1:]
    assert "rebase" not in git(ana.worktree, "status") and not (ana.worktree / ".env").exists()
    sh(repo, f"git reflog expire --expire=now --all; git gc --prune=now; {commits}")
    sh(repo, files)
    assert git(repo, "show", f"{commits.split()[-2]}:README.md") == "attempt"
    assert [path.read_text() for path in ana.home.glob("scratch/*/worktree/.env")] == ["KEY\n"]
    sh(ana.home, "; ".join(team.reset_lease("ana").recover))
    assert git(repo, "status", "--porcelain") == ""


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
        repo, "[hooks]\nsetup = 'mkdir -p node_modules; date > node_modules/x; echo > a; echo > b'"
    )
    ana = team.add("ana")
    assert verdict(team) == {} and team.agents()[0].changed == 0
    team.retire("ana")
    team.restore("ana")
    assert verdict(team) == {}
    write(ana.worktree, {".env": "KEY=2", "node_modules/y": ""})
    team.retire("ana")
    team.restore("ana")
    assert list(verdict(team)) == [".env"]
    team.reset_lease("ana")
    assert verdict(team) == {} and (ana.worktree / ".env").read_text() == "KEY=1"


def test_a_repo_root_below_the_top(team, repo, ana):
    commit(repo, {"agent-lease.json": '{"repo_root": "app", "allowed_write": ["src/"]}'})
    write(ana.worktree, {"app/src/a": "", "app/b": "", "src/c": "", "app2/src/d": ""})
    assert verdict(team).keys() == {"app/b", "src/c", "app2/src/d"}


def test_narrowing_with_and_without_a_file(team, repo, events):
    bob, rex = team.add("bob", allow=["src/api/", "docs/"]), team.add("rex", "researcher")
    for agent in (bob, rex):
        commit(agent.worktree, {"src/api/a": "", "src/b": "", "docs/c": ""})
    assert verdict(team, "bob").keys() == {"src/b"} and len(verdict(team, "rex")) == 3
    commit(repo, {"agent-lease.json": json.dumps(LEASE)})
    assert verdict(team, "bob").keys() == {"src/b", "docs/c"}
    body = (team.add("cy", allow=["src/"]).home / "AGENTS.md").read_text()
    assert "`package.json`" in body and "Of those, only: `src/`" in body and "`.env`" in body
    assert "change nothing in the repo" in (rex.home / "AGENTS.md").read_text()
    assert said(events, "warning") == "'src/' overlaps 'src/api/', which bob holds"


def test_a_wide_lease_does_not_cover_itself(team, repo):
    commit(repo, {"agent-lease.json": '{"allowed_write": ["**"]}'})
    write(team.add("ana").worktree, {"agent-lease.json": "{}", "other": ""})
    assert list(verdict(team)) == ["agent-lease.json"]


@pytest.mark.parametrize("form", saved_forms(""))
def test_a_lease_reads_the_same_however_it_was_saved(team, repo, ana, form):
    text = json.dumps(LEASE, indent=2, ensure_ascii=False)
    commit(repo, {"agent-lease.json": saved_forms(text)[form]})
    commit(ana.worktree, {"café/a": "", "README.md": "x", ".env": ""})
    assert verdict(team).keys() == {"README.md", ".env"}
    assert [write_hook(ana, f"worktree/{path}").returncode for path in ("café/a", ".env")] == [0, 2]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"alowed_write": []}', "Did you mean 'allowed_write'?"),
        ('{"forbidden": ".env"}', "'forbidden' must be a list"),
        ('{"allowed_write": null}', "'allowed_write' must be a list"),
        ('{"allowed_write": [1]}', "'allowed_write[0]' must be text"),
        ('{"max_untracked": true}', "'max_untracked' must be a whole number"),
        ('{"forbidden": ["a"], "forbidden": []}', "twice"),
        ('{"repo_root": "../x"}', "repo_root"),
        ('{"forbidden": ["secrets\\\\"]}', "backslash"),
        ("", "line 1"),
    ],
)
def test_an_unreadable_lease_is_an_error_everywhere(repo, ana, text, words):
    commit(repo, {"agent-lease.json": text})
    assert words in cli(repo, "lease", "check", "ana", status=2).stderr
    assert words in sh(ana.worktree, "git commit --allow-empty -m x", status=1).stderr
    assert write_hook(ana, "worktree/src/app.py").returncode == 2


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


def test_a_commit_outside_the_lease_is_refused(leased, ana):
    write(ana.worktree, {"README.md": "x", "src/app.py": "x"})
    for command in ("git commit -am x", "git commit -m x README.md"):
        assert "README.md: outside" in sh(ana.worktree, command, status=1).stderr
    sh(
        ana.worktree,
        f"git commit -m x src; {C} -a; git checkout main README.md; git commit -m undo",
    )


def test_the_pre_commit_definition(leased, repo):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    script = repo / ".git/hooks/pre-commit"
    script.write_text(f"#!/bin/sh\n{hook['entry']}\n")
    script.chmod(0o755)
    sh(repo, "git switch -c work; echo x > src/app.py; git commit -am ok; echo x > README.md")
    assert "README.md" in sh(repo, "git commit -am no", status=1).stderr


def test_the_write_hook(leased, team, repo, ana, tmp_path):
    cora = team.add("cora", "coordinator")
    (ana.worktree / "src/out").symlink_to(repo)
    allowed = [
        "worktree/src/new/a.py",
        "reports/a.md",
        "NOTES.md",
        "worktree/a.log",
        tmp_path / "x",
    ]
    blocked = [
        "worktree/README.md",
        "worktree/.env",
        "worktree/src/../docs/a",
        "worktree/src/out/a",
    ]
    blocked += [repo / "src/app.py", cora.home / "x", ".claude/settings.json", "worktree/.git"]
    for path in allowed:
        done = write_hook(ana, path)
        assert (done.returncode, done.stdout, done.stderr) == (0, "", ""), path
    for path in blocked:
        done = write_hook(ana, path)
        assert done.returncode == 2 and "ana may not write" in done.stderr, path
    assert write_hook(ana, "worktree/a.ipynb", "notebook_path").returncode == 2
    paths = ("work-main/docs/a.md", "work-main/.git/config", ana.worktree / "src/a")
    assert [write_hook(cora, path).returncode for path in paths] == [0, 2, 2]


def test_the_write_hook_fails_closed(repo, ana):
    assert write_hook(ana, "worktree/a").returncode == 0
    assert write_hook(ana, "", input="not json").returncode == 2
    git(repo, "branch", "-m", "renamed")
    assert write_hook(ana, "worktree/a").returncode == 2
    write(repo, {".git/agenthome/python": "/gone\n"})
    assert write_hook(ana, "reports/a").returncode == 2


def test_the_write_hook_imports_neither_typer_nor_gitpython(leased, ana):
    call = json.dumps({"tool_input": {"file_path": str(ana.worktree / "src/a")}})
    argv = (sys.executable, "-X", "importtime", "-m", "agenthome.guard.write_hook", ana.home)
    rows = run(ana.home, *argv, input=call).stderr.splitlines()
    imported = {row.split("|")[-1].strip() for row in rows}
    assert "agenthome.lease.rules" in imported and not imported & {"typer", "git"}


def test_verdicts_do_not_depend_on_the_locale(repo, ana, monkeypatch):
    commit(repo, {"agent-lease.json": '{"forbidden": ["café/"]}'})
    write(ana.worktree, {"café/a": ""})
    monkeypatch.setenv("LC_ALL", "C")
    monkeypatch.setenv("PYTHONUTF8", "0")
    assert "café/a: forbidden" in cli_process(repo, "lease", "check", "ana", status=1).stdout
