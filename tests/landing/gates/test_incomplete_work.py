"""Conflict markers, and pointers to commits that nobody else has, stay off main."""

import re

import pytest
from helpers import as_agent, brief, commit, git, make_repo, raises, sh, signal, slow_except

SAVE = "git add -A; git commit -qm Work"
MINE = "sed -i s/one/two/ f"
COMMIT = f"{MINE}; {SAVE}"
MERGE = f"{COMMIT}; git merge main || true"
SQUASH = f"git reset --soft main; {SAVE}"
EXAMPLE = "<<<<<<< HEAD\nsize: one\n=======\nsize: two\n>>>>>>> main\n"

CONFLICTS = {
    "merge": f"{MERGE}; {SAVE}",
    "diff3": f"{COMMIT}; git -c merge.conflictStyle=diff3 merge main || {{ {SAVE}; }}",
    "long markers": f"echo 'f conflict-marker-size=20' > .gitattributes; {MERGE}; {SAVE}",
    "short markers": f"echo 'f conflict-marker-size=4' > .gitattributes; {MERGE}; {SAVE}",
    "no diff": f"echo 'f -diff' > .gitattributes; {MERGE}; {SAVE}",
    "rebase": f"{COMMIT}; git rebase main || true; {SAVE}; git rebase --continue; {SQUASH}",
    "cherry-pick": f"{COMMIT}; git reset --hard main; git cherry-pick ORIG_HEAD || true; {SAVE}",
    "stash": f"{MINE}; git stash; git merge main; git stash pop || git stash drop; {SAVE}",
    "renamed": f"{MERGE}; git add f; git mv f g; {SAVE}",
    "half deleted": f"{MERGE}; sed -i '/^[<=]/d' f; {SAVE}; {SQUASH}",
    "only the middle": f"{MERGE}; sed -i '/^[<>]/d' f; {SAVE}",
    "both sides edited": f"{MERGE}; sed -i s/size/length/ f; {SAVE}",
}


@pytest.mark.parametrize(
    ("case", "ending"),
    slow_except([(case, "\n") for case in CONFLICTS], "merge", "stash")
    + slow_except([(case, "\r\n") for case in ("stash", "half deleted", "only the middle")]),
)
def test_markers_are_refused_until_they_are_resolved(team, repo, case, ending):
    commit(repo, {"f": f"top{ending}size: one{ending}"})
    ana = team.add("ana")
    main = commit(repo, {"f": f"top{ending}size: three{ending}"})
    sh(ana.worktree, CONFLICTS[case])
    team.approve("ana")
    for dry_run in (True, False):
        with raises(1, "incomplete_work", "conflict markers from line"):
            team.land("ana", dry_run=dry_run)
    assert git(repo, "rev-parse", "main") == main
    sh(ana.worktree, f"sed -i '/^[<=>|]/d; /one/d' [fg]; {SAVE}")
    assert team.land("ana").paths


def test_the_agent_is_told_where_and_may_then_choose_its_own_side(team, repo):
    commit(repo, {"f": "size: one\n"})
    ana = team.add("ana")
    team.assign("ana", "x")
    commit(repo, {"f": "size: three\n"})
    sh(ana.worktree, CONFLICTS["merge"])
    signal(ana)
    with raises(1, "incomplete_work") as refused:
        team.land("ana")
    assert refused.value.details["paths"] == ("f",)
    assert "f has conflict markers from line 1" in brief(ana)
    commit(ana.worktree, {"f": "size: two\n"})
    signal(ana)
    assert team.land("ana").paths == ("f",)


def test_markers_that_are_meant_can_land(team, repo):
    guide, fixture = "Title\n=======\n\n```\nsize: one\n```\n", "tests/old.txt"
    commit(
        repo, {"guide.md": guide, fixture: EXAMPLE, "sample": "size: one\n", "a.py": "", "b.md": ""}
    )
    ana = team.add("ana")
    commit(repo, {"other": "x"})
    team.sync("ana")
    meant = {
        "guide.md": f"{guide}\nConflicts\n=======\n\n```\n{EXAMPLE}```\n",
        fixture: EXAMPLE.replace("two", "2") + EXAMPLE,
        "tests/unclosed.txt": "<<<<<<< HEAD\n",
        "src/parser.py": f'SAMPLE = """\n{EXAMPLE}"""\n',
        "a.py": '"""\n>>> 1\n1\n"""\n',
        "b.md": "It starts with:\n```\n<<<<<<< HEAD\n```\n",
        "sample": EXAMPLE,
        ".gitattributes": "sample conflict-marker-size=32\n",
    }
    commit(ana.worktree, meant)
    assert set(team.land("ana").paths) == set(meant)


def test_a_heading_from_each_side_of_a_merge_is_no_marker(team, repo):
    commit(repo, {"f": "size: one\n"})
    ana = team.add("ana")
    commit(repo, {"f": "Options\n=======\nsize: three\n"})
    commit(ana.worktree, {"f": "size: two\n\nExample\n=======\n"})
    sh(ana.worktree, "git merge main || true")
    commit(ana.worktree, {"f": "Options\n=======\nsize: three or two\n\nExample\n=======\n"})
    assert team.land("ana").paths == ("f",)


def command_in(error):
    return re.search("`(git .*?)`", error.message)[1]


def test_a_nested_repo_is_refused_and_the_repair_lands_its_files(team, repo, ana):
    nested = make_repo(ana.worktree / "-my $app", files={"main.py": "code"})
    sh(ana.worktree, SAVE)
    with raises(1, "incomplete_work", "-my $app is a repo of its own") as refused:
        team.land("ana")
    (nested / ".git").rename(ana.home / "scratch/app.git")
    as_agent(team, "ana", f"{command_in(refused.value)}; git commit -qm Files")
    assert team.land("ana").paths == ("-my $app/main.py",)


def test_a_submodule_lands_once_others_can_fetch_its_commit(team, repo, ana, tmp_path):
    lib = make_repo(tmp_path / "lib")
    sh(ana.worktree, f"git submodule -q add {lib} lib; {SAVE}")
    assert team.land("ana").paths == (".gitmodules", "lib")

    made = commit(ana.worktree / "lib", {"new": "x"})
    sh(ana.worktree, f"git -C lib tag v2; {SAVE}")
    with raises(1, "incomplete_work", made[:10]) as refused:
        team.land("ana")
    as_agent(team, "ana", command_in(refused.value))
    assert team.land("ana").paths == ("lib",)
    sh(repo, "git submodule update --init; test -f lib/new")


@pytest.mark.parametrize("source", ["worktree/app", "scratch/app"])
def test_a_submodule_from_the_agents_own_home_is_refused(team, ana, source):
    sh(ana.worktree, f"git submodule -q add {make_repo(ana.home / source)} app; {SAVE}")
    with raises(1, "incomplete_work", "Only ana has"):
        team.land("ana")
