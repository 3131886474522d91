"""Nothing is skipped silently."""

import pytest
from helpers import cli, commit, configure, make_repo, said, write


def test_the_first_add_says_what_homes_inside_will_break(team, repo, events):
    commit(repo, {"package.json": "{}", "agenthome.toml": 'homes_dir = "agents"'})
    team.add("ana")
    assert "prettier" in said(events, "warning") and "homes_dir" in said(events, "warning")
    events.clear()
    team.add("bob")
    assert said(events, "warning") == ""


@pytest.mark.parametrize(
    ("manifest", "text"),
    [
        (
            "package.json",
            '{"dependencies": {"a": "file:../lib"}, "scripts": {"b": "../lib/run now"}}',
        ),
        ("pyproject.toml", "[tool.uv.sources]\na = { path = '../lib', editable = true }"),
        ("requirements-dev.txt", "pytest\n-e ../lib[extra]\n"),
        ("go.mod", "replace example.com/a => ../lib\n"),
        ("crates/a/Cargo.toml", 'a = { path = "../../../lib" }\nb = { path = "../b" }'),
    ],
)
def test_a_sibling_dependency_is_named(team, repo, events, manifest, text):
    write(repo.parent, {"lib/file": ""})
    commit(repo, {"Cargo.toml": "", manifest: text})
    team.add("ana", dry_run=True)
    assert said(events, "warning").count(" depends on ") == 1
    assert f"{manifest} depends on ../lib," in said(events, "warning")


def test_the_remedy_for_a_sibling_dependency_works(team, repo, ana, events):
    write(repo.parent, {"lib/file": ""})
    commit(repo, {"go.mod": "replace example.com/a => ../lib\n"})
    (note,) = (note for note in team.doctor().notes if note.code == "sibling_missing")
    configure(repo, f"[hooks]\nsetup = '{note.remedy.partition(': ')[2]}'")
    events.clear()
    assert (team.add("bob").worktree / "../lib/file").exists() and said(events, "warning") == ""


def test_an_included_file_that_git_does_not_ignore(team, repo, events):
    write(repo, {".worktreeinclude": "local.ini\n.env\n", "local.ini": "", ".env": ""})
    ana = team.add("ana")
    assert said(events, "warning").startswith("local.ini was not copied")
    assert (ana.worktree / ".env").exists()


def test_a_lease_that_is_not_committed(team, repo, events):
    lease = team.init_lease()
    team.add("ana")
    assert "it has no effect" in said(events, "warning")
    commit(repo, {lease.name: lease.read_text()})
    assert team.doctor().notes == ()
    lease.write_text("{}")
    team.assign("ana", "x")
    assert "the committed one is in force" in said(events, "warning")


def test_a_repeated_repo(tmp_path, repo):
    other = make_repo(tmp_path / "other")
    done = cli(tmp_path, "team", "add", "ana", "--repo", other, "--repo", repo)
    assert f"only --repo {repo} is used" in done.stderr
