"""`status`, and a bare `agenthome`."""

import random
import shlex

import pytest
from helpers import (
    cli,
    cli_json,
    commit,
    configure,
    deliver,
    eventually,
    git,
    listed,
    need,
    sh,
    write,
)
from rich.cells import cell_len

from agenthome import Agent, PullRequest, Team
from agenthome.cli import status_view
from agenthome.cli.printer import Printer


def lines_of(team, name="ana"):
    agent = listed(team, name)
    return agent.added, agent.removed


def next_for(team, name="ana"):
    return (listed(team, name).next_command or "").removeprefix("agenthome ")


def test_a_bare_command_shows_the_agents_or_else_the_help(team, repo, tmp_path):
    assert 'agenthome new "' in cli(repo, "status").stdout
    assert cli(repo).stdout == cli(tmp_path).stdout == cli(repo, "--help").stdout
    team.add("ana")
    assert cli(repo).stdout == cli(repo, "status").stdout == cli(repo, "team", "list").stdout
    assert cli(tmp_path, "-C", repo).stdout.startswith("NAME")
    write(repo, {"agenthome.toml": "not = toml = at all"})
    done = cli(repo)
    assert done.stdout.startswith("Usage:") and "agenthome.toml" in done.stderr


def test_lines_are_the_net_change_with_uncommitted_work(team, repo, ana):
    assert lines_of(team) == (0, 0)
    commit(ana.worktree, {"src/app.py": "one\n2\nthree\n"})
    sh(ana.worktree, "git mv docs/guide.md docs/manual.md; git commit -qnm rename")
    commit(repo, {"README.md": "main's own\nlines\n"})
    assert lines_of(team) == (1, 1)
    write(ana.worktree, {"src/app.py": "one\nII\nthree\n", "new": "a\nb", "a.log": "ignored\n"})
    write(ana.worktree, {"staged": "s\n", "binary": b"\0\n"})
    sh(ana.worktree, "git add staged; rm src/lib.py; touch README.md")
    (row,) = cli_json(repo, "status")["agents"]
    assert (row["files"], row["added"], row["removed"]) == (6, 4, 2)
    assert "+4 -2" in cli(repo, "status").stdout


@pytest.mark.parametrize(
    "how", ["merge --squash ana", "cherry-pick -n ..ana", "merge --no-commit ana"]
)
def test_work_that_has_landed_is_not_counted(team, repo, ana, how):
    commit(ana.worktree, {"src/app.py": "one\ntwo\n3\n"})
    commit(ana.worktree, {"new": "a\n"})
    commit(repo, {"src/app.py": "1\ntwo\nthree\n"})
    assert lines_of(team) == (2, 1)
    sh(repo, f"git {how}; git commit -qm landed")
    commit(repo, {"new": "edited since\n"})
    assert lines_of(team) == (0, 0) and "land" not in next_for(team)
    commit(ana.worktree, {"more": "m\n"})
    write(ana.worktree, {"src/lib.py": "lib\nmore\n"})
    assert lines_of(team) == (2, 0)


def test_work_for_another_branch_is_counted_from_that(team, repo):
    sh(repo, "git switch -qc release; echo r > there; git add .; git commit -qm r; git switch -q -")
    commit(team.add("ana", base="release").worktree, {"fix": "1\n"})
    assert (lines_of(team), listed(team, "ana").ahead) == ((1, 0), 1)
    assert "release" in cli(repo, "status").stdout
    git(repo, "branch", "-D", "release")
    assert lines_of(team) == (2, 0) and "release" not in cli(repo, "status").stdout


def test_it_works_while_an_agents_git_holds_its_locks(team, ana):
    write(ana.worktree, {"README.md": "edit\n"})
    git_dir = git(ana.worktree, "rev-parse", "--absolute-git-dir")
    write(git_dir, {"index.lock": "", "HEAD.lock": ""})
    assert lines_of(team) == (1, 1) and team.diff("ana").uncommitted_paths == ("README.md",)


def test_the_next_command_follows_a_task_to_its_end(team, repo, ana):
    def typed():
        cli(repo, *shlex.split(next_for(team)))

    configure(repo, 'land.review = true\nland.check = "true"')
    team.assign("ana", "Add a file")
    assert next_for(team) == "team up ana"
    Team.open(ana.home).block("Which?")
    assert next_for(team) == 'send ana "YOUR ANSWER"'
    write(ana.worktree, {"a": "1\n"})
    deliver(team, "ana", {"a": "1\n"})
    assert next_for(team) == "review approve ana"
    team.reject("ana", "Wrong.")
    assert next_for(team) == "team up ana"
    deliver(team, "ana", {"a": "2\n"})
    for expected in ("review approve ana", "land ana", "team retire ana"):
        assert next_for(team) == expected
        typed()
    assert team.agents() == []


def test_the_next_command_without_a_task(team, repo, ana):
    write(ana.worktree, {"a": "1\n"})
    assert next_for(team) == "land ana --commit"
    commit(ana.worktree, {"a": "1\n"})
    assert next_for(team) == "land ana"
    git(ana.worktree, "switch", "-q", "--detach", "main")
    assert "land" not in next_for(team)
    git(ana.worktree, "switch", "-qc", "side")
    assert next_for(team) == "doctor"
    sh(ana.home, "rm -r .git")
    assert next_for(team) == "doctor --fix"
    sh(ana.home, "rm -r worktree; agenthome doctor --fix || :")
    assert next_for(team) == "doctor"


def test_a_running_agent_is_landed_only_once_it_has_delivered(team, repo):
    need("tmux")
    configure(repo, 'runtime = "shell"')
    ana = team.add("ana")
    team.assign("ana", "Add a file")
    team.up(["ana"])
    commit(ana.worktree, {"a": "1\n"})
    assert next_for(team) == ""
    Team.open(ana.home).done()
    eventually(lambda: next_for(team) == "land ana")


def test_the_next_command_lands_an_agent_that_gave_no_signal(team, repo):
    need("tmux")
    command = '["sh", "-c", "sleep 2; echo 1 > a"]'
    runtime = f'runtimes.own = {{ command = {command}, start_in = "worktree" }}'
    configure(repo, f'runtime = "own"\nland.check = "true"\n{runtime}')
    cli(repo, "new", "Add a file", "--name", "ana")
    eventually(lambda: next_for(team) == "land ana --commit")
    cli(repo, *next_for(team).split())
    assert (repo / "a").exists() and team.agents() == []


def test_the_next_command_finishes_an_interrupted_add(team, repo):
    configure(repo, 'hooks.setup = "test -e $AGENTHOME_MAIN/fixed"')
    cli(repo, "team", "add", "ana", status="fails")
    write(repo, {"fixed": ""})
    cli(repo, *next_for(team).split())
    assert listed(team, "ana").state == "ready"


def test_any_team_fits_80_columns(capsys):
    choose = random.Random(1).choice
    long, wide = "n" * 63, "日本語の目標🙂 " * 30
    for _ in range(200):
        agents = []
        for number in range(3):
            name = choose(["a", "name-of-twenty-chars", long]) + str(number)
            agent = Agent(
                name,
                "ready",
                choose(["developer", long]),
                branch=choose([name, wide[:20]]),
                activity=choose(["waiting", "stopped"]),
                activity_since="2020-01-01T00:00:00+00:00",
                activity_detail=choose([wide, "\x1b[2J" * 50, "x" * 300]),
                task=choose([None, "stopped, not delivered"]),
                goal=choose([None, wide, "word " * 999]),
                needs_person=choose([True, False]),
                host=choose([None, "box", long]),
                lands_on=choose([None, "release/2", wide[:7] * 8]),
                pull_request=choose(
                    [None, PullRequest(12345, "url", "open", "none", conflicts=True)]
                ),
                files=1,
                added=choose([1, 1234567]),
                removed=7654321,
                problem=choose([None, wide]),
                next_command=f"agenthome land {name} --commit",
            )
            agents.append(agent)
        Printer(as_json=False).show(status_view.listing(agents))
        out, err = capsys.readouterr()
        assert max(map(cell_len, (out + err).splitlines())) <= 80 and "\x1b" not in out
        table, commands = out.split("\n\n")[0], out.split("Next:")[1].replace("\\\n", "").split()
        in_order = sorted(agents, key=lambda agent: table.index(f"\n{agent.name}"))
        assert in_order == sorted(agents, key=lambda agent: not agent.needs_person)
        assert commands == [word for agent in in_order for word in agent.next_command.split()]
        for agent in agents:
            assert agent.lands_on != "release/2" or "release/2" in out
            assert agent.host != "box" or "box" in out
