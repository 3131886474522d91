import json
import os
from unittest import mock

import pytest
from helpers import (
    cli,
    cli_json,
    commit,
    configure,
    git,
    need,
    raises,
    said,
    script,
    sh,
    slow_except,
    write,
)

from agenthome import Team

DELIVER = """
echo log > src/log.py; git add .; git commit -qm log; echo findings > ../reports/audit.md
"""
# What is done after an honest delivery, to make it a false one.
FALSE = {
    "missing": ("rm ../reports/audit.md", "reports/audit.md: does not exist"),
    "empty": ("printf ' \\n' > ../reports/audit.md", "reports/audit.md: is empty"),
    "stale": ("echo old > ../reports/audit.md", "has not changed"),
    "a link out": ("ln -sf /etc/passwd ../reports/audit.md", "does not exist"),
    "never committed": ("git reset -q HEAD~1", "log.py: is not committed"),
    "edited since": ("echo more >> src/log.py", "log.py: is not committed"),
    "edit hidden": (
        "git update-index --skip-worktree src/log.py; echo log2 > src/log.py",
        "not committed",
    ),
    "checked with uncommitted edits": ("echo x >> src/app.py", "uncommitted edits to src/app.py"),
    "on another branch": ("git switch -qc side", "not on ana"),
    "a lease breach": ("echo x > README.md; git commit --no-verify -qam x", "lease: README.md"),
    "a failing check": (
        "echo other > src/log.py; git commit -qam x",
        "grep log src/log.py: exit status 1",
    ),
}


@pytest.fixture
def task(team, ana):
    write(ana.home, {"reports/audit.md": "old\n"})
    outputs = ["worktree/src/log.py", "reports/audit.md"]
    return team.assign(
        "ana", "Add a log", outputs=outputs, checks=["grep log src/log.py"], allow=["src/"]
    )


def state(team):
    return team.agents()[0].task


def test_the_brief(ana, task):
    brief = (ana.home / "TASK.md").read_text()
    wanted = ["Add a log", "`worktree/src/log.py`", "grep log", "only: `src/`", ana.base]
    assert all(words in brief for words in [*wanted, "agenthome task done", "Never widen"])


def test_a_signal_names_what_is_not_committed(ana, task):
    sh(ana.worktree, f"{DELIVER}touch src/more.py src/a.pyc")
    assert "commit or remove src/more.py\n" in cli(ana.worktree, "task", "done").stdout
    sh(ana.worktree, "rm src/more.py; git rev-parse main > $(git rev-parse --git-path MERGE_HEAD)")
    assert "the merge is not finished" in cli(ana.worktree, "task", "done").stdout


def test_a_true_delivery_and_its_report(team, repo, ana, task):
    assert state(team) == "assigned"
    sh(ana.worktree, DELIVER)
    assert (
        "Nothing is missing"
        in cli(ana.worktree, "task", "done", "--note", "```\n# Verified").stdout
    )
    assert state(team) == "delivered"
    answer = cli_json(repo, "task", "verify", "ana")
    assert (answer["start"], answer["end"]) == (ana.base, git(repo, "rev-parse", "ana"))
    assert answer["changed"] == ["src/log.py"] and answer["tools"]["git"] in git(repo, "version")
    assert state(team) == "verified"
    team.retire("ana")
    team.gc(older_than=0)
    verified, claimed = (repo / answer["path"]).read_text().split("## Claimed, not verified")
    assert "grep log" in verified and "````text\n```\n# Verified\n````" in claimed
    assert json.loads((repo / answer["path"]).with_suffix(".json").read_text())["ok"] is True
    assert (repo / answer["checks"][0]["log"]).read_text() == "log\n"


def test_no_signal_is_no_delivery(team, repo, ana, task):
    sh(ana.worktree, DELIVER)
    assert (
        "has not run `agenthome task done`" in cli(repo, "task", "verify", "ana", status=1).stdout
    )


@pytest.mark.parametrize(
    "kind",
    slow_except(FALSE, "missing", "stale", "never committed", "a lease breach", "a failing check"),
)
def test_each_false_delivery_fails(team, ana, task, kind):
    action, words = FALSE[kind]
    sh(ana.worktree, DELIVER + action)
    told = Team.open(ana.home).done().missing
    report = team.verify("ana")
    assert not report.ok and words in "\n".join(report.failures)
    assert (words in "\n".join(told)) == (kind != "a failing check")
    assert state(team) == "failed" and not team.wait(["ana"], timeout=0).ok


def test_a_later_change_makes_the_verdict_stale(team, ana, task):
    sh(ana.worktree, DELIVER)
    Team.open(ana.home).done()
    for change in ("git commit --allow-empty -m x", "echo x >> ../reports/audit.md", ": > src/new"):
        assert team.verify("ana").ok and state(team) == "verified"
        sh(ana.worktree, change)
        assert state(team) == "stale"


def test_a_check_cannot_make_the_delivery(team, ana):
    team.assign("ana", "x", outputs=["reports/a"], checks=["echo x > ../reports/a"])
    Team.open(ana.home).done()
    assert team.verify("ana").failures == [
        "reports/a: does not exist",
        "work: it changed while the checks ran",
    ]


def test_a_dirty_start_or_a_second_task_is_refused(team, ana, task):
    with raises(3, "task_open", "task cancel"):
        team.assign("ana", "Another")
    Team.open(ana.home).done()
    team.cancel("ana")
    write(ana.worktree, {"README.md": "x"})
    with raises(3, "uncommitted", "README.md"):
        team.assign("ana", "Another")
    git(ana.worktree, "commit", "-am", "no longer narrowed")
    team.assign("ana", "Another")
    assert state(team) == "assigned"


def test_an_output_must_be_in_the_home(team, ana):
    for output in ("../bob/x", "/etc/passwd", "work-main/x", "worktree", "."):
        with raises(2, "invalid_output"):
            team.assign("ana", "x", outputs=[output])


def test_the_goal_from_a_file_or_stdin(team, repo, ana):
    write(repo, {"goal.md": "Café\r\nline".encode("utf-16")})
    for options in (["--goal-file", "goal.md"], ["--goal", "-"]):
        cli(repo, "task", "assign", "ana", *options, input="Café\nline")
        assert "Café\nline" in (ana.home / "TASK.md").read_text()
        team.cancel("ana")


def test_wait(team, repo):
    ana, bob = team.add_many(["ana", "bob"])
    with raises(2, "no_task"):
        team.wait(["ana"])
    for name in ("ana", "bob"):
        team.assign(name, "Race")
    sh(bob.home, "(sleep 0.5; agenthome task done) >/dev/null 2>&1 &")
    assert team.wait(["ana", "bob"], any=True).delivered == ("bob",)
    answer = cli_json(repo, "task", "wait", "ana", "bob", "--timeout", "0.1", status=1)
    assert (answer["error"]["code"], answer["pending"]) == ("timeout", ["ana"])
    Team.open(ana.home).done()
    assert cli(repo, "task", "wait", "ana", "bob").stdout == "ana delivered\nbob delivered\n"


def test_wait_returns_when_an_agent_stops_without_delivering(team, repo, tmp_path):
    need("tmux")
    program = script(tmp_path / "quitter", "until [ -e scratch/quit ]; do sleep 0.1; done")
    configure(repo, f"[runtimes.quitter]\ncommand = ['{program}']")
    ana = team.add("ana", runtime="quitter")
    team.assign("ana", "Anything")
    team.up()
    write(ana.home, {"scratch/quit": ""})
    assert cli_json(repo, "task", "wait", "ana", status=1)["stopped"] == ["ana"]
    assert "stopped, not delivered" in cli(repo, "team", "list").stdout


def test_a_task_with_no_repo(tmp_path):
    team = Team.open(tmp_path)
    rex = team.add("rex", "researcher")
    team.assign("rex", "Find out", outputs=["reports"], checks=["test -s reports/a.md"])
    sh(rex.home, "echo x > reports/a.md; agenthome task done")
    assert team.verify("rex").ok


IF_MERGED = " (if it was merged by hand, a lead can run `agenthome task cancel ana`)"


@pytest.mark.parametrize(
    ("how", "advice"), [("echo x > src/a.log", ""), ("agenthome sync ana", IF_MERGED)]
)
def test_a_change_that_is_not_the_agents_commit_delivers_nothing(team, repo, ana, how, advice):
    team.assign("ana", "x", outputs=["worktree/src"])
    commit(repo, {"src/app.py": "the lead's"})
    sh(ana.worktree, f"{how}; agenthome task done")
    assert team.verify("ana").failures == [
        f"worktree/src: has not changed in any commit that main lacks{advice}"
    ]
    with raises(1, "task_failed"):
        team.land("ana", dry_run=True)


def test_a_worker_cannot_do_a_leads_part(team, task):
    team.add_many(["bob", "cora@coordinator"])
    commands = [
        *("task assign bob --goal x", "sync bob", "lease reset bob", "team down bob"),
        *("exec bob -- true", "gc --older-than 0", "task cancel ana", "team retire bob --force"),
    ]
    for name, status in (("ana", 3), ("cora", 0)):
        caller = team.command(name, ["true"])
        with mock.patch.dict(os.environ, caller.env, clear=True):
            for words in commands:
                refusal = cli(caller.cwd, *words.split(), status=status).stderr
                assert ("may not" in refusal) == (name == "ana")


def test_a_cache_that_a_check_writes_is_not_the_agents(team, repo, ana, events):
    commit(repo, {"agent-lease.json": '{"forbidden": ["node_modules/"]}'})
    check = "mkdir -p node_modules; date +%N > node_modules/cache; touch coverage"
    team.assign("ana", "x", checks=[check])
    Team.open(ana.home).done()
    assert team.verify("ana").ok and team.verify("ana").ok and team.check_lease("ana").ok
    assert "the checks left coverage" in said(events, "warning")
    write(ana.worktree, {"node_modules/cache": "the agent's own"})
    for _ in range(2):  # Running the check again does not make it the check's.
        assert team.verify("ana").failures == [
            "lease: node_modules/cache: forbidden by 'node_modules/'"
        ]


def test_a_worker_may_look_after_itself(repo, ana):
    main = commit(repo, {"later": "x"})
    own = "agenthome sync ANA; agenthome lease reset ana; agenthome gc --dry-run"
    cli(repo, "exec", "ana", "--", "sh", "-ec", own)
    assert git(ana.worktree, "rev-parse", "HEAD") == main


def test_a_task_that_unlanded_work_would_fail_is_refused(team, ana):
    commit(ana.worktree, {"docs/earlier.md": "x"})
    with raises(3, "unlanded", "docs/earlier.md"):
        team.assign("ana", "x", allow=["src/"])


def test_assign_prints_the_id_and_that_is_not_taken_for_a_name(team, repo, ana):
    printed = cli(repo, "task", "assign", "ana", "--goal", "Log it").stdout
    (task,) = team.tasks()
    assert task.id in printed and "\n\n\n" not in cli(repo, "task", "show", task.id).stdout
    with raises(2, "unknown_agent", f"agenthome task show {task.id}"):
        team.cancel(task.id)


@pytest.mark.parametrize("signal", ["done", "block"])
def test_a_signal_is_stored_without_a_teammates_secret(team, repo, ana, signal):
    team.add("bo")
    team.set_secret("bo", "KEY", "bos-own-secret")
    team.assign("ana", "Log it")
    getattr(Team.open(ana.home), signal)("I saw bos-own-secret")
    (stored,) = repo.glob(".git/agenthome/state/*/inbox/*.json")
    assert "I saw [bo's KEY]" in stored.read_text()
