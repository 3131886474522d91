"""`report`."""

import json
from datetime import UTC, datetime

import pytest
import scripted_worker
from helpers import cli, cli_json, deliver, git, need, raises, run
from markdown_it import MarkdownIt

HOSTILE = "# x `` [a](http://x) <b>@all</b> \x1b[2J ``` |"


@pytest.mark.slow
def test_the_report_of_a_run_begins_with_what_needs_a_person(team, repo, tmp_path):
    need("tmux")
    scripted_worker.install(repo, tmp_path, "land.check = 'true'")
    team.add_task("*: work old", id="old")
    team.run()
    team.add_task(f"1: work a\n2: save b; work b\n{HOSTILE}", id="good", checks=["test -e b"])
    team.add_task(f"*: block '{HOSTILE}'", id="asks")
    team.add_task("*: crash", id="bad")
    team.add_task("Later", id="later", after=["bad"])
    team.run(attempts=2)
    text = cli(repo, "report").stdout
    needs, tasks = text.split("## Tasks")
    assert 'agenthome send run-asks-1 "YOUR ANSWER"' in needs and "task retry bad" in needs
    good = tasks.split("### ")[1]
    commit = git(repo, "rev-parse", "main")
    for fact in (commit[:10], "Evidence: tested", "2 files, +3 -0", "Attempts: 2", "Time: "):
        assert fact in good
    assert "- `later`, after `bad`" in tasks and "`old`" not in text
    html = MarkdownIt().render(text)
    assert html.count("<h1>") == 1 and not any(tag in html for tag in ("<a ", "<b>", "\x1b"))
    listed = cli_json(repo, "report")["tasks"][0]
    assert listed.items() <= cli_json(repo, "task", "show", "good").items()
    assert [listed[key] for key in ("commit", "files", "added", "removed")] == [commit, 2, 3, 0]
    assert "`old`" in cli(repo, "report", "--since", "1h").stdout


def test_a_cost_outlives_a_worker_that_is_retired_by_hand(team, repo, tmp_path):
    need("tmux")
    scripted_worker.install(repo, tmp_path)
    team.add_task("*: block why", id="a")
    team.run()
    (folder,) = (repo / ".git/agenthome/state").iterdir()
    used = {"format": 1, "used_in_all": {"tokens": 9, "cost_usd": 5}}
    (folder / "conversation.json").write_text(json.dumps(used))
    team.retire("run-a-1", force=True)
    assert team.task("a").cost_usd == 5
    team.run(attempts=1)
    (folder / "conversation.json").unlink()
    assert team.task("a").cost_usd == 5


def test_a_report_since_a_time_has_the_tasks_that_were_assigned_directly(team, repo):
    assert "Nothing." in cli(repo, "report").stdout
    team.add_many(["ana", "bo"])
    deliver(team, "ana", {"a": "1\n2\n"}, "First")
    team.land("ana")
    between = datetime.now(UTC).isoformat()
    deliver(team, "bo", {"b": "1\n"}, "Second")
    report = team.report("yesterday")
    assert [(task.goal, task.added) for task in report.tasks] == [("First", 2), ("Second", None)]
    assert [need.commands for need in report.needs] == [("agenthome land bo",)]
    assert [task.goal for task in team.report(between).tasks] == ["Second"]


@pytest.mark.parametrize(
    ("given", "hours"), [("8h", 8), ("90 min", 1.5), ("2 days ago", 48), ("1w", 168), ("0s", 0)]
)
def test_an_age_is_a_time(team, given, hours):
    age = datetime.now(UTC) - datetime.fromisoformat(team.report(given).since)
    assert round(age.total_seconds() / 3600, 1) == hours


def test_a_time_is_local_unless_it_names_its_zone(repo):
    def since(given):
        done = run(repo, "env", "TZ=UTC-2", "agenthome", "report", "--json", "--since", given)
        return json.loads(done.stdout)["since"]

    assert (
        since("2026-05-01 22:00") == since("2026-05-01T20:00Z") == "2026-05-01T20:00:00.000+00:00"
    )
    assert "T21:59:00" in since("23:59") and since("23:59") < datetime.now(UTC).isoformat()


@pytest.mark.parametrize("given", ["", "soon", "25:00", "2026-13-01", "9" * 30 + "d", "-1h"])
def test_what_is_not_a_time_is_refused(team, given):
    with raises(2, "usage", "is not a time"):
        team.report(given)
