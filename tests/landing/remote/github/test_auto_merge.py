"""`--auto-merge` on GitHub."""

import pytest
from helpers import brief, cli, commit, configure, deliver, git, listed, raises, run, said

from agenthome.landing.remote import auto_merge

pytestmark = pytest.mark.slow


@pytest.fixture
def check(hub, delivered):
    """One that main requires, and that is still running."""
    hub.required = ["tests"]
    return hub.job("tests", None)


def is_scheduled(hub):
    return "auto_merge" in hub.pulls[0]


def test_github_is_asked_to_merge_and_is_left_to_it(hub, team, repo, check, pulled):
    assert (
        "#1 open, checks pending, auto-merge" in cli(repo, "submit", "ana", "--auto-merge").stdout
    )
    assert hub.pulls[0]["auto_merge"] == {"merge_method": "merge"}
    deliver(team, "ana", {"a": "b"})
    assert team.submit("ana").pull_request.auto_merge and is_scheduled(hub)
    check["conclusion"] = "success"
    assert "not merged yet: a rule of its base branch" in cli(repo, "pull").stdout
    hub.merge_state = "clean"
    assert pulled().outcome == "open" and not any("PUT" in request for request in hub.requests)
    hub.squash(1)
    assert pulled().outcome == "landed"


@pytest.mark.parametrize(
    ("strategy", "settings", "rule", "used"),
    [
        ("rebase", {}, "deletion", "rebase"),
        ("merge", {"allow_merge_commit": False}, "deletion", "squash"),
        ("merge", {"allow_squash_merge": False}, "required_linear_history", "rebase"),
    ],
)
def test_the_projects_strategy_is_used_if_allowed(
    hub, team, repo, check, strategy, settings, rule, used
):
    configure(repo, f"[land]\nstrategy = '{strategy}'")
    hub.settings |= settings
    hub.rules = [{"type": rule}]
    team.submit("ana", auto_merge=True)
    assert hub.pulls[0]["auto_merge"] == {"merge_method": used}


def test_pull_merges_where_github_will_not_and_never_past_a_rule(hub, team, check, pulled, events):
    hub.settings["allow_auto_merge"] = False
    assert team.submit("ana", auto_merge=True).pull_request.auto_merge
    assert "Auto merge is not allowed" in said(events, "warning")
    assert pulled().outcome == "open"
    check["conclusion"] = "success"
    assert "a rule" in pulled().pull_request.blocked_by
    hub.merge_state = "unstable"  # Only an optional check is left.
    assert team.pull(dry_run=True).submitted[0].outcome == "open"
    assert pulled().outcome == "landed" and listed(team, "ana").task == "landed"


def test_with_no_rule_at_all_ci_is_still_waited_for(hub, team, delivered, pulled, monkeypatch):
    hub.merge_state = "clean"
    team.submit("ana", auto_merge=True)
    assert pulled().outcome == "open"  # CI may not have started yet.
    monkeypatch.setattr(auto_merge, "SECONDS_FOR_CI_TO_START", 0)
    check = hub.job("tests", None)
    assert pulled().outcome == "open"
    check["conclusion"], hub.merge_state = "success", "unstable"
    assert "this token cannot read" in pulled().pull_request.blocked_by
    hub.merge_state, hub.forbidden = "clean", {"/status$"}
    assert "cannot be read" in pulled().pull_request.blocked_by
    hub.forbidden = set()
    assert pulled().outcome == "landed"


def test_a_branch_that_must_be_up_to_date_is_updated(hub, team, ana, check, pulled, tmp_path):
    branch = team.submit("ana", auto_merge=True).branch
    git(tmp_path, "clone", "-q", hub.bare, "other")
    commit(tmp_path / "other", {"b": "b"})
    git(tmp_path / "other", "push", "-q")
    check["conclusion"], hub.merge_state = "success", "behind"
    assert pulled().outcome == "open" and git(hub.bare, "show", f"{branch}:b") == "b"
    check["conclusion"], hub.merge_state = "failure", "blocked"
    assert pulled().outcome == "sent_back"
    assert "CI ran with main merged in" in brief(ana) and "someone else" not in brief(ana)
    deliver(team, "ana", {"a": "fixed"})
    check["conclusion"] = None
    assert team.submit("ana").pull_request.auto_merge and is_scheduled(hub)


def test_a_merge_of_main_with_a_persons_edit_in_it_is_kept(hub, team, check, tmp_path):
    branch, other = team.submit("ana").branch, tmp_path / "other"
    git(tmp_path, "clone", "-q", hub.bare, other)
    commit(other, {"b": "b"})
    git(other, "checkout", "-q", branch)
    git(other, "merge", "-q", "--no-commit", "main")
    commit(other, {"a": "edited in the merge"})
    git(other, "push", "-q", "--all")
    deliver(team, "ana", {"c": "c"})
    with raises(3, "others_commits"):
        team.submit("ana")


def test_a_person_who_turns_it_off_is_obeyed(hub, team, check, pulled):
    team.submit("ana", auto_merge=True)
    del hub.pulls[0]["auto_merge"]
    check["conclusion"], hub.merge_state = "success", "clean"
    for _ in range(2):
        found = pulled()
        assert (found.outcome, found.pull_request.auto_merge) == ("open", False)
    assert not team.submit("ana").pull_request.auto_merge


@pytest.mark.parametrize("is_queued", [False, True])
@pytest.mark.parametrize("how", ["cancel", "drop", "close", "reject"])
def test_work_that_is_given_up_is_not_merged(hub, team, repo, check, how, is_queued):
    task = team.submit("ana", auto_merge=True).task
    if is_queued:
        del hub.pulls[0]["auto_merge"]
        hub.queue.add("PR_1")
    {
        "cancel": lambda: team.cancel("ana"),
        "drop": lambda: team.drop_task(task),
        "close": lambda: team.close_task(task),
        "reject": lambda: team.reject("ana", "No"),
    }[how]()
    assert not (is_scheduled(hub) or hub.queue)
    check["conclusion"], hub.merge_state = "success", "clean"
    team.pull()
    assert hub.pulls[0]["state"] == "open" and not is_scheduled(hub)
    assert "agenthome submit" not in cli(repo, "status").stdout


def test_the_next_pull_stops_a_merge_that_could_not_be_stopped(hub, team, repo, check, events):
    team.submit("ana", auto_merge=True)
    hub.forbidden = {"graphql"}
    assert team.cancel("ana") and "may still be merged" in said(events, "warning")
    hub.forbidden = set()
    git(repo, "remote", "set-url", "--push", "origin", git(repo, "remote", "get-url", "origin"))
    git(repo, "remote", "set-url", "origin", repo / "gone")
    with raises(4, "remote_failed"):  # Even by one that fails.
        team.pull()
    assert not is_scheduled(hub)


@pytest.mark.parametrize("how", ["sent back", "rejected"])
def test_work_with_no_task_is_held_too(hub, team, ana, pulled, how):
    commit(ana.worktree, {"a": "a"})
    team.submit("ana", auto_merge=True)
    if how == "sent back":
        hub.comment("lee", "Why a?")
    else:
        team.reject("ana", "No")
        team.retire("ana", force=True)
    for _ in range(2):
        blocked_by = pulled().pull_request.blocked_by
    assert how in blocked_by and not is_scheduled(hub)


def test_a_review_holds_the_merge_until_it_is_dealt_with(hub, team, check, pulled):
    team.submit("ana", auto_merge=True)
    hub.comment("lee", "Why a?", state="CHANGES_REQUESTED")
    assert pulled().outcome == "sent_back" and not is_scheduled(hub)
    deliver(team, "ana", {"a": "b"})
    assert "asked for changes" in team.submit("ana").pull_request.blocked_by
    assert not is_scheduled(hub)
    hub.reviews += [{"id": 999, "user": {"login": "lee"}, "state": "APPROVED"}]
    assert pulled().pull_request.blocked_by is None and is_scheduled(hub)


def test_one_whose_ci_has_passed_can_be_scheduled_and_stopped(hub, team, check, pulled):
    check["conclusion"] = "success"
    assert team.submit("ana", auto_merge=True).pull_request.auto_merge
    assert "a rule" in pulled().pull_request.blocked_by
    team.cancel("ana")
    assert not is_scheduled(hub)


def test_a_second_submit_remembers_that_the_first_may_have_scheduled_it(hub, team, check):
    team.submit("ana", auto_merge=True)
    hub.comment("lee", "Why a?")
    assert team.submit("ana", auto_merge=True).pull_request.blocked_by and not is_scheduled(hub)


def test_turning_it_off_holds_through_a_failure_and_a_fix(hub, team, check, pulled):
    team.submit("ana", auto_merge=True)
    del hub.pulls[0]["auto_merge"]
    check["conclusion"] = "failure"
    assert pulled().outcome == "sent_back"
    deliver(team, "ana", {"a": "b"})
    assert not (team.submit("ana").pull_request.auto_merge or is_scheduled(hub))
    assert team.submit("ana", auto_merge=True).pull_request.auto_merge and is_scheduled(hub)


def test_a_rate_limit_only_puts_the_scheduling_off(hub, team, check, pulled):
    hub.planned["graphql"] = [(200, [], {"type": "RATE_LIMITED", "message": "Slow down"})]
    assert team.submit("ana", auto_merge=True).pull_request.auto_merge and not is_scheduled(hub)
    assert pulled().outcome == "open" and is_scheduled(hub)


@pytest.mark.parametrize("why", ["merge queue", "reviews cannot", "not submitted", "cancelled"])
def test_what_pull_does_not_merge(hub, team, repo, check, pulled, tmp_path, why):
    hub.settings |= {"allow_auto_merge": False, "temp_clone_token": "cl0ne-t0ken"}
    branch = team.submit("ana", auto_merge=True).branch
    check["conclusion"], hub.merge_state = "cancelled" if why == "cancelled" else "success", "clean"
    hub.has_queue = why == "merge queue"
    hub.forbidden = {"/reviews"} if "reviews" in why else set()
    if why == "not submitted":
        git(tmp_path, "clone", "-qb", branch, hub.bare, "other")
        commit(tmp_path / "other", {"unchecked": "x"})
        git(tmp_path / "other", "push", "-q")
    assert why in pulled().pull_request.blocked_by and hub.pulls[0]["state"] == "open"
    run(repo, "grep", "-rq", "cl0ne-t0ken", ".git", status=1)


def test_it_is_refused_for_a_draft_and_with_no_forge(hub, team, repo, delivered):
    with raises(2, "usage", "--draft"):
        team.submit("ana", draft=True, auto_merge=True)
    configure(repo, "[forge]\nkind = 'none'")
    for command in (lambda: team.submit("ana", auto_merge=True), lambda: team.run(auto_merge=True)):
        with raises(2, "no_forge"):
            command()
    assert git(hub.bare, "branch").split() == ["*", "main"]
