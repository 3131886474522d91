"""With `land.prove`, a change to code needs a test that fails without it, or an approval."""

import pytest
from helpers import brief, cli, cli_json, commit, configure, deliver, git, raises, said, sh, write

CHECK = """check = 'for t in tests/test_*.sh; do sh -e "$t" || exit; done'"""
FIX = {"src/app.py": "fixed\n"}
TEST = {"tests/test_fix.sh": "grep -q fixed src/app.py\n"}
EMPTY_TEST = {"tests/test_fix.sh": "true\n"}


@pytest.fixture
def ana(team, repo):
    commit(repo, {"tests/test_app.sh": "true\n"})
    configure(repo, f"[land]\n{CHECK}\nprove = true")
    return team.add("ana")


def test_unproven_code_goes_back_until_it_has_a_test(team, repo, ana):
    before = git(repo, "rev-parse", "main")
    deliver(team, "ana", FIX | EMPTY_TEST, "Fix it")
    assert cli_json(repo, "land", "ana", status=1)["error"]["code"] == "not_proven"
    assert (
        git(repo, "rev-parse", "main") == before and git(repo, "for-each-ref", "refs/notes") == ""
    )
    assert "src/app.py needs a test that fails without it" in brief(ana)
    assert team.tasks()[0].state == "failed"
    deliver(team, "ana", TEST)
    assert (team.tasks()[0].commit, team.tasks()[0].evidence) == (None, None)
    landed, (task,) = team.land("ana"), team.tasks()
    assert (task.commit, task.evidence, landed.evidence) == (landed.after, "proven", "proven")
    assert f"commit   {landed.after}\nevidence proven" in cli(repo, "task", "show", task.id).stdout


def test_code_with_no_test_is_refused_before_any_check_unless_it_is_approved(team, ana, events):
    deliver(team, "ana", FIX, "Fix it")
    for dry_run in (True, False):
        with raises(1, "not_proven", "no new or changed tests", "review approve ana"):
            team.land("ana", dry_run=dry_run)
    assert "run land.check" not in said(events, "step")
    team.approve("ana")
    assert team.land("ana").evidence == "tested"


@pytest.mark.parametrize(
    "work",
    [
        EMPTY_TEST | {"conftest.py": ""},
        {"README.md": "more\n", "docs/picture.png": "png"},
        EMPTY_TEST | {"docs/guide.md": "more\n"},
        {".gitignore": "*.tmp\n", ".github/FUNDING.yml": "custom: []\n"},
    ],
)
def test_tests_and_docs_need_no_proof(team, ana, work):
    commit(ana.worktree, work)
    assert team.land("ana").evidence == "tested"


@pytest.mark.parametrize("path", ["docs/conf.py", "requirements.txt", "agenthome.toml"])
def test_all_else_does(team, ana, path):
    commit(ana.worktree, {path: "# more\n"})
    with raises(1, "not_proven", path):
        team.land("ana")


def test_a_failure_that_proves_nothing_comes_with_its_log(team, repo, ana):
    commit(repo, {"tests/test_app.sh": "grep -q fixed src/app.py || { echo red; false; }\n"})
    commit(ana.worktree, FIX | EMPTY_TEST)
    with raises(1, "not_proven", "even without its tests") as caught:
        team.land("ana")
    assert caught.value.details["log"].read_text() == "red\n"


def test_in_a_batch_only_the_unproven_is_held(team, ana, events):
    commit(ana.worktree, FIX | TEST)
    commit(team.add("bob").worktree, {"src/lib.py": "more\n", "tests/test_lib.sh": "true\n"})
    batch = team.land_many(["ana", "bob"])
    assert batch.evidence == {"ana": "proven"}
    assert [(failure.agent, failure.code) for failure in batch.failed] == [("bob", "not_proven")]
    assert said(events, "step").count("run land.check") == 5


def test_going_without_the_check_is_no_way_round(team, repo, ana):
    deliver(team, "ana", FIX | TEST, "Fix it")
    with raises(1, "not_proven", "Leave out --no-check"):
        team.land("ana", no_check=True)
    configure(repo, "land.prove = true\nland.check = ''")
    with raises(1, "not_proven", "Set `land.check`"):
        team.land("ana")
    assert team.tasks()[0].state == "verified"  # No change to the work would help.
    team.approve("ana")
    assert team.land("ana").evidence == "untested"


def test_switching_it_off_needs_trust_and_cannot_come_from_another_branch(team, repo, ana):
    commit(ana.worktree, FIX)
    write(repo, {"agenthome.toml": f"[land]\n{CHECK}"})
    with raises(3, "untrusted"):
        team.land("ana")
    git(repo, "switch", "-qc", "other")
    configure(repo, f"[land]\n{CHECK}\nprove = false")
    with raises(3, "gate_missing", "land.prove"):
        team.land("ana")


def test_submit_has_the_same_gate(team, repo, ana, origin):
    commit(ana.worktree, FIX | EMPTY_TEST)
    with raises(1, "not_proven", "Nothing was pushed"):
        team.submit("ana")
    assert git(origin, "rev-list", "--all", "--not", "main") == ""
    commit(ana.worktree, TEST)
    assert team.submit("ana").evidence == team.submit("ana").evidence == "proven"
    assert git(repo, "notes", "--ref=agenthome", "show", "ana").count("Evidence: proven") == 1


def test_undone_work_is_named_before_an_approval_is_suggested(team, repo, ana):
    commit(repo, {"new": "x"})
    commit(ana.worktree, FIX)
    sh(ana.worktree, "git reset -q --soft main; git commit -qm Tidy")
    with raises(1, "undoes_work"):
        team.land("ana")


def test_a_program_that_the_check_runs_is_still_code(team, repo):
    commit(repo, {"app.sh": "echo 1\n"})
    configure(repo, "[land]\ncheck = 'sh app.sh'\nprove = true")
    commit(team.add("ana").worktree, {"app.sh": "echo 2\n"})
    with raises(1, "not_proven", "app.sh"):
        team.land("ana")


def test_a_reviewer_is_told_that_its_approval_stands_for_a_proof(team, ana):
    commit(ana.worktree, FIX)
    rex = team.add("rex")
    team.request_review("ana", by="rex")
    assert "An approval lifts that rule" in brief(rex)
