"""Work may build on what has landed, but not take it back by accident."""

import re

import pytest
from helpers import (
    as_agent,
    brief,
    commit,
    deliver,
    git,
    make_repo,
    raises,
    said,
    sh,
    signal,
    slow_except,
)

from agenthome.git.hunks import Hunk

LINES = "".join(f"line {number}\n" for number in range(1, 21))
ODD = "a $(b) 'c'\n*.txt"
EDIT = "sed -i 's/^line 5$/line 5 for main/; s/^line 10$/line 10 for main/' f"
ADD = "printf 'def new():\\n    return compute(1)\\n' > new.py"
MINE = "echo mine > mine; save"
RIVAL = "sed -i 's/^line 5$/line 5 for ana/' f; save"
SOFT_RESET = f"{MINE}; git reset -q --soft main; save"
OLD_FILES = "git merge -q main; git checkout $start -- .; save"
INSERT = "sed -i '5a if extra is None: return' f"
WRAP = "sed -i 's/^line 5$/line main(5)/' f"
UNSAVED_RESET = "git add -A; git reset -q --soft main; save"
STALE_COPY = "git merge -q main; git checkout $start -- f"
ONE_SIDED = "sed -i '5s/^/!!o and /' f; save"
LINT = "sed -i '5s/!!o/bool(o)/' f; save"

# What a person does on main, and what the agent then does.
ACCIDENTS = {
    "soft reset": (ADD, SOFT_RESET),
    "soft reset beside own edit": ("echo main >> f", f"echo ana >> f; {SOFT_RESET}"),
    "soft reset of a twin": ("echo mine > twin", SOFT_RESET),
    "reset, nothing committed": (EDIT, "sed -i '4s/$/ ana/;9s/$/ ana/' f; git reset main; save"),
    "soft reset of a common line": ("echo mine >> f", SOFT_RESET),
    "unsaved edit of the next line": (INSERT, f"sed -i '6s/$/ ana/' f; {UNSAVED_RESET}"),
    "unsaved rewrite of the next line": (INSERT, f"sed -i '6s/.*/ana/' f; {UNSAVED_RESET}"),
    "unsaved edit below a function": (
        "sed -i '5a def extra(x):\\n    y = x\\n    return y\\n' f",
        f"sed -i '6s/$/ # ana/' f; {UNSAVED_RESET}",
    ),
    "unsaved edit of the same line": (WRAP, f"sed -i '5s/^/bool(o) and /' f; {UNSAVED_RESET}"),
    "unsaved append": ("echo main >> f", f"echo ana >> f; {UNSAVED_RESET}"),
    "stale copy, next line": (INSERT, f"{STALE_COPY}; sed -i '6s/$/ ana/' f; save"),
    "stale copy, same line": (WRAP, f"{STALE_COPY}; {ONE_SIDED}"),
    "one side, edited again": (WRAP, f"{ONE_SIDED}; git merge -X ours main; {LINT}"),
    "rebased, edited again": (WRAP, f"{ONE_SIDED}; git rebase -X theirs main; {LINT}"),
    "two commits": (f"{EDIT}; save; sed -i 's/for main/again/' f", SOFT_RESET),
    "merge -s ours": (EDIT, f"{MINE}; git merge -s ours main"),
    "merge -X ours": (EDIT, f"{RIVAL}; git merge -X ours main"),
    "checkout --ours": (EDIT, f"{RIVAL}; git merge main || git checkout --ours f; save"),
    "squashed": (EDIT, f"{RIVAL}; git merge -X ours main; git reset --soft main; save"),
    "rebase -X theirs": (EDIT, f"{RIVAL}; git rebase -X theirs main"),
    "deleted lines": ("sed -i 5d f", f"{RIVAL}; git merge -X ours main"),
    "edited file": (EDIT, "git rm f; save; git merge -s ours main"),
    "same text appended": ("echo main >> f", "echo ana >> f; save; git merge -X ours main"),
    "old files": (EDIT, OLD_FILES),
    "one hunk": (EDIT, "git merge main; sed -i 's/5 for main/5/; 20s/$/ ana/' f; save"),
    "one added line": ("sed -i '5a extra' f", "git merge main; sed -i '6d; 20s/$/ ana/' f; save"),
    "deletion": ("git rm -q f", OLD_FILES),
    "rename of an edited file": ("git mv f g", f"{RIVAL}; git reset --soft main; save"),
    "rename": ("git mv f g", SOFT_RESET),
    "mode": ("chmod +x f", SOFT_RESET),
    "binary": ("printf 'new\\0' > image", SOFT_RESET),
    "link": ("rm f; ln -s image f", SOFT_RESET),
    "empty file": ("touch __init__.py", SOFT_RESET),
    "white space": ("sed -i 5G f", SOFT_RESET),
    "odd name": ('for f in a\\ *; do echo new > "$f"; done', SOFT_RESET),
}
ORDINARY = {
    "same lines": (EDIT, "git merge main; sed -i 's/for main/for ana/' f; save"),
    "same lines, amended": (
        EDIT,
        "git merge main; sed -i 's/for main/for ana/' f; save; git commit --amend -m Better",
    ),
    "both sides kept": (
        EDIT,
        f"{RIVAL}; git merge -X theirs main; sed -i '5s/$/ and ana/' f; git commit -a --amend -m m",
    ),
    "own side has main's": (
        EDIT,
        "sed -i 's/^line 5$/line 5 for main and ana/' f; save; git merge -X ours main",
    ),
    "chosen after the merge": (
        EDIT,
        f"{RIVAL}; git merge -X theirs main; sed -i '5s/main/ana/' f; save",
    ),
    "moved": (ADD, "git merge main; sed 's/^/  /' new.py >> f; git rm new.py; save"),
    "moved, then squashed": (
        ADD,
        "git merge main; git mv new.py old.py; save; git reset --soft main; save",
    ),
    "moved, with main's edit": (
        EDIT,
        f"{EDIT}; cat f >> README.md; git rm -f f; save; git merge main || git rm f; save",
    ),
    "folded into a changelog": (
        "echo 'Fix null handling in hasKey' > 12.fix.md",
        "git merge main; sed 's/.*/- & (#12)/' 12.fix.md >> f; git rm 12.fix.md; save",
    ),
    "new line and the next edited": (
        INSERT,
        "git merge main; sed -i '6s/None/0/;7s/$/ a/' f; save",
    ),
    "list shortened, then extended": (
        "sed -i '5s/$/: [10.x, 12.x]/' f; save; sed -i '5s/10.x, //' f",
        "git merge main; sed -i '5s/12.x/12.x, 16.x/' f; save",
    ),
    "new line replaced": ("sed -i '5a # TODO' f", "git merge main; sed -i '6s/.*/done()/' f; save"),
    "deleted with older lines": (INSERT, "git merge main; sed -i 4,8d f; save"),
    "redone after a hard reset": (
        EDIT,
        f"{RIVAL}; git reset --hard main; sed -i '5s/for main/by main and ana/' f; save",
    ),
    "one side, then main's put back": (
        WRAP,
        f"{ONE_SIDED}; git merge -X ours main; sed -i '5s/5/main(5)/' f; save",
    ),
    "binary moved": ("printf 'b\\0' > b", "git merge main; git mv b c; save"),
    "import no longer needed": (
        "sed -i '1i import os' f; echo 'home = os.getenv(HOME)' >> f",
        "git merge main; sed -i '1d; s/os.getenv/read/' f; save",
    ),
    "edited file deleted": (EDIT, "git merge main; git rm f; save"),
    "older work deleted": (EDIT, "git merge main; git rm image; save"),
    "higher version": (
        "sed -i '5s/$/ 1.9.0/' f",
        "sed -i '5s/$/ 1.10.0/' f; save; git merge -X ours main",
    ),
    "copied, then edited": (
        EDIT,
        "git checkout main -- f; save; sed -i '5s/main/ana/' f; save; git merge -X ours main",
    ),
    "both appended": (
        "echo main >> f",
        "echo ana >> f; save; git merge main || sed -i '/^[<=>]/d' f; save",
    ),
    "rebase": (EDIT, "sed -i '20s/$/ ana/' f; save; git rebase main"),
    "never merged": (EDIT, MINE),
}


def do(where, script, start=""):
    sh(where, f"save() {{ git add -A; git commit -qm 'Some work'; }}; start={start}\n{script}")


@pytest.fixture
def ana(team, repo):
    commit(repo, {"f": LINES, "image": b"old\0", ODD: "old\n"})
    return team.add("ana")


def repair_in(error):
    return re.search("`(git .*?)`", error.hint)[1]


@pytest.mark.parametrize(
    "case", slow_except(ACCIDENTS, "soft reset", "rebase -X theirs", "one hunk")
)
def test_an_accident_is_refused_and_the_repair_works(team, repo, ana, case):
    on_main, in_worktree = ACCIDENTS[case]
    do(repo, f"{on_main}; save")
    do(ana.worktree, f"{in_worktree}; echo more > more; save", ana.base)
    main = git(repo, "rev-parse", "main")
    with raises(1, "undoes_work", main[:10], "Some work") as refused:
        team.land("ana")
    assert git(repo, "rev-parse", "main") == main
    resolve = (
        "git checkout --theirs . && git add -A && git -c core.editor=true cherry-pick --continue"
    )
    as_agent(team, "ana", f"{repair_in(refused.value)} || {{ {resolve}; }}")
    assert set(team.land("ana").paths) <= {"mine", "more", "f", "g"}
    assert not re.search("^-.*(main|extra|again)", git(repo, "diff", main, "main"), re.M)


@pytest.mark.parametrize("case", slow_except(ORDINARY, "same lines", "moved"))
def test_ordinary_work_lands(team, repo, ana, case):
    on_main, in_worktree = ORDINARY[case]
    do(repo, f"{on_main}; save")
    do(ana.worktree, in_worktree)
    assert team.land("ana").paths


def test_the_work_goes_back_and_an_approval_lets_it_through(team, repo, ana, events):
    rex = team.add("rex")
    team.assign("ana", "x")
    landed = commit(repo, {"new": "x"}, "Add \x1b[31m`new`")
    do(ana.worktree, SOFT_RESET)
    signal(ana)
    with raises(1, "undoes_work", "review approve ana"):
        team.land("ana", dry_run=True)
    assert "cherry-pick" not in brief(ana)
    with raises(1, "undoes_work") as refused:
        team.land("ana")
    assert (refused.value.details["commits"], refused.value.details["paths"]) == (
        (landed,),
        ("new",),
    )
    assert "cherry-pick" not in refused.value.message
    assert "ask for an approval: `agenthome task block --reason" in brief(ana)
    assert f"git cherry-pick {landed[:10]}" in brief(ana) and "\x1b" not in brief(ana)
    team.request_review("ana", by="rex")
    assert "undoes these changes" in brief(rex) and landed[:10] in brief(rex)
    team.approve("ana")
    assert f"also lets it undo {landed[:10]}" in said(events, "warning")
    assert team.land("ana").paths == ("mine", "new")


def test_a_batch_lands_the_others_and_submit_pushes_nothing(team, repo, origin, ana):
    commit(team.add("bob").worktree, {"b": "b"})
    commit(repo, {"new": "x"})
    git(repo, "push", "-q")
    do(ana.worktree, SOFT_RESET)
    with raises(1, "undoes_work", "origin/main"):
        team.submit("ana")
    assert git(origin, "branch", "--format=%(refname:short)") == "main"
    batch = team.land_many(["bob", "ana"])
    assert batch.landed == ("bob",) and [f.code for f in batch.failed] == ["undoes_work"]


@pytest.mark.parametrize("squash", slow_except([False, True], False))
def test_an_agent_starts_again_once_its_work_has_landed(team, repo, ana, squash):
    deliver(team, "ana", {"first": "1"}, "Add a file")
    team.land("ana", squash=squash)
    commit(repo, {"flag": "on"})
    team.sync("ana")
    team.assign("ana", "Remove the flag, and your file")
    do(ana.worktree, "git rm first flag; save")
    signal(ana)
    assert team.land("ana", squash=squash).paths == ("first", "flag")

    team.assign("ana", "Go on")
    commit(repo, {"later": "x"})
    do(ana.worktree, SOFT_RESET)
    signal(ana)
    with raises(1, "undoes_work", "later"):
        team.land("ana")


@pytest.mark.parametrize("has_second_task", slow_except([False, True], False))
def test_what_the_branch_had_at_its_first_task_may_be_undone(team, repo, ana, has_second_task):
    do(repo, f"{INSERT}; save")
    team.sync("ana")
    team.assign("ana", "Remove the extra line")
    do(ana.worktree, "sed -i 6d f; save")
    signal(ana)
    if has_second_task:
        team.verify("ana")
        deliver(team, "ana", {"more": "more"}, "Add a file")
    assert "f" in team.land("ana").paths


def test_a_task_does_not_excuse_what_unlanded_work_has_undone(team, repo, ana):
    commit(repo, {"new": "x"})
    do(ana.worktree, SOFT_RESET)
    deliver(team, "ana", {"more": "more"}, "Add a file")
    with raises(1, "undoes_work", "new"):
        team.land("ana")


def test_with_no_task_it_starts_again_from_its_landed_commit(team, repo, ana):
    commit(repo, {"flag": "on"})
    do(ana.worktree, f"git merge main; {MINE}")
    team.land("ana")
    do(ana.worktree, "git rm flag mine; save")
    assert team.land("ana").paths == ("flag", "mine")


def test_a_teammates_old_fork_does_not_make_older_work_new(team, repo):
    commit(repo, {"f": LINES})
    do(team.add("bob").worktree, "sed -i '20s/$/ bob/' f; save")
    do(repo, f"{EDIT}; save")
    ana = team.add("ana")
    team.land("bob")
    do(ana.worktree, "git merge main; sed -i 's/ for main//' f; save")
    assert team.land("ana").paths == ("f",)


@pytest.mark.slow
def test_a_restored_agent_keeps_its_start(team, repo, ana):
    do(repo, f"{EDIT}; save")
    do(ana.worktree, f"{RIVAL}; git rebase -X theirs main")
    team.retire("ana", force=True)
    team.restore("ana")
    with raises(1, "undoes_work"):
        team.land("ana")


@pytest.mark.slow
def test_a_long_history_and_many_files_take_few_gits(team, repo, ana, tmp_path, monkeypatch):
    do(repo, "for n in $(seq 300); do echo $n > n$n; done")
    do(repo, "for n in $(seq 70); do echo $n >> f; save; done")
    do(ana.worktree, SOFT_RESET)
    monkeypatch.setenv("GIT_TRACE2_EVENT", str(tmp_path / "trace"))
    with raises(1, "undoes_work") as refused:
        team.land("ana", dry_run=True)
    assert (tmp_path / "trace").read_text().count('"event":"start"') < 45
    do(ana.worktree, repair_in(refused.value))
    assert team.land("ana").paths == ("mine",)


def test_a_stale_submodule_is_refused_and_a_newer_one_is_not(team, repo, tmp_path):
    lib = make_repo(tmp_path / "lib")
    do(repo, "git submodule -q add ../lib lib; save")
    ana = team.add("ana")
    commit(lib, {"two": "2"})
    do(repo, "git -C lib pull -q; save")
    do(ana.worktree, f"git merge main; {MINE}")
    with raises(1, "undoes_work", "lib") as refused:
        team.land("ana")
    as_agent(team, "ana", repair_in(refused.value))
    assert team.land("ana").paths == ("mine",)

    commit(lib, {"three": "3"})
    do(repo, "git -C lib pull -q; save")
    commit(lib, {"four": "4"})
    do(ana.worktree, "git -C lib pull -q origin main; save; git merge main")
    assert team.land("ana").paths == ("lib",)


@pytest.mark.slow
def test_thousands_of_hunks_are_not_each_compared_with_all(team, repo, ana, monkeypatch):
    do(repo, "seq 8000 > f; save")
    bob = team.add("bob")
    do(repo, "awk '{ print } NR % 8 == 0 { print \"new\" NR }' f > g; mv g f; save")
    do(bob.worktree, SOFT_RESET)
    compared, meets = [], Hunk.meets
    monkeypatch.setattr(Hunk, "meets", lambda *pair: compared.append(1) or meets(*pair))
    with raises(1, "undoes_work"):
        team.land("bob", dry_run=True)
    assert 1000 < len(compared) < 50_000
