"""Which issues a land's commits close."""

import pytest
from helpers import commit, git, signal

from agenthome.landing.commits import closing
from agenthome.project.task import Attempt, Issue, Task, TaskSpec
from agenthome.tasks import assign

SPEC = TaskSpec("Fix #7", issue=Issue(12, "https://forge.invalid/a/b/issues/12"))


@pytest.fixture
def land(team, repo, ana):
    def land(*messages, **options):
        before = git(repo, "rev-parse", "main")
        assign.by_hand(team._teams().only, "ana", SPEC)
        for number, message in enumerate(messages):
            commit(ana.worktree, {f"file{number}": "x"}, message)
        signal(ana)
        team.land("ana", **options)
        return git(repo, "log", "--format=%B", f"{before}..main")

    return land


@pytest.mark.parametrize("strategy", ["merge", "rebase", "squash"])
@pytest.mark.parametrize("messages", [["Fixes #123"], ["One", "Two"]])
def test_the_last_commit_closes_the_issue(land, repo, strategy, messages):
    log = land(*messages, strategy=strategy)
    assert log.count("#12\n") + log.endswith("#12") == 1 and "Fix #7" not in log
    assert git(repo, "log", "-1", "--format=%(trailers:key=Closes,valueonly)").strip() == "#12"


def test_a_given_message_closes_it_too(land):
    assert "Closes: #12" in land("One", message="In my words")


def test_a_commit_that_closes_it_already_is_fast_forwarded(land):
    assert land("Add one, fixes #12").strip() == "Add one, fixes #12"


def test_a_revert_closes_nothing(land, team, repo):
    land("One")
    team.revert("ana")
    message = git(repo, "log", "-1", "--format=%B")
    assert "Fix item #7" in message and "#12" not in message


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It FIXES: #7, and closes a/b#8", "It FIXES: item #7, and closes item a/b#8"),
        (
            "resolved\nhttps://x.invalid/a/b/issues/7",
            "resolved\n item https://x.invalid/a/b/issues/7",
        ),
        ("Reopens !7, close GH-8", "Reopens item !7, close item GH-8"),
        ("Tidy [skip ci] [CI SKIP] [x]", "Tidy (skip ci) (CI SKIP) [x]"),
        ("Tidy\n\nskip-checks: true", "Tidy\n\n(skip-checks) true"),
        ("#7 is broken", "item #7 is broken"),
        ("See #7, the prefix #8 and fixtures/a#9", "See #7, the prefix #8 and fixtures/a#9"),
    ],
)
def test_imported_text_closes_nothing(text, expected):
    assert closing.disarmed(text, Task("a", TaskSpec(text), order=1)) == expected
    assert closing.disarmed(text, Task("a", TaskSpec(text), (Attempt(1, "ana", ""),))) == text
