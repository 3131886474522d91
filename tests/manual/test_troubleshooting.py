"""docs/guides/troubleshooting.md: each section's trouble is set up, and its commands must help."""

import json
import os
import re
import shutil
import sys
from datetime import UTC, datetime, timedelta

import host_servers
import psutil
import pytest
from helpers import (
    as_agent,
    assert_only,
    brief,
    commit,
    configure,
    deliver,
    eventually,
    git,
    listed,
    need,
    process,
    run,
    slow_filter,
    write,
)
from manual import Page, blocks, commands_in, text_of
from victim import killed_at

from agenthome import Team

GUIDE = "docs/guides/troubleshooting.md"
SECTIONS = dict(re.findall(r"^##? ([^\n]+)\n(.*?)(?=^## |\Z)", text_of(GUIDE), re.M | re.S))


def name_of_test(heading):
    return "test_" + re.sub(r"\W+", "_", heading.lower())


@pytest.fixture
def page(request, repo):
    """The section that the test is named after. All of its commands must be run."""
    (text,) = [text for title, text in SECTIONS.items() if name_of_test(title) == request.node.name]
    page = Page(GUIDE, repo)
    page.commands = list(commands_in(text))
    yield page
    assert page.unrun() == []


def test_every_section_has_a_test():
    assert [heading for heading in SECTIONS if name_of_test(heading) not in globals()] == []


@pytest.fixture
def tmux():
    """Ask for this before `page`, which would take a skipped test for commands left unrun."""
    need("tmux")


def runtime(commands):
    return f"runtime = 'own'\nruntimes.own.command = ['sh', '-c', '''{commands}''', 'sh']"


def test_troubleshooting(tmux, page, team, repo):
    configure(repo, runtime("echo Out of credit; exec cat"))
    ana = team.add("ana", start=True)
    team.down()
    write(ana.worktree, {"idea.txt": "half an idea"})
    assert re.search("ana .* stopped", page.run("agenthome status"))
    assert "Out of credit" in page.run("agenthome team logs")
    assert page.run("agenthome doctor") == "No problems.\n"
    page.run("agenthome team retire")
    assert (team.restore("ana").worktree / "idea.txt").read_text() == "half an idea"


# It stops at a question, and then for want of a port. Once it is told the port, it hangs.
STUCK = """
case $1 in *"port 8080"*) touch told; exec sleep 600 ;; esac
echo "Allow this?"; read -r answer
agenthome task block --reason "Which port?"; echo Blocked; exec cat
"""


def test_an_agent_is_stuck(tmux, page, team, repo):
    configure(repo, runtime(STUCK))
    ana = team.add("ana")
    team.assign("ana", "Serve it")
    team.up()
    page.run("agenthome attach", keys={"Allow this?": "y\n", "Blocked": "\x02d"})
    assert listed(team, "ana").task == "blocked"
    team.down()
    page.run("agenthome send")
    page.run("agenthome team up")
    eventually((ana.home / "told").exists)
    assert listed(team, "ana").task == "assigned"
    page.run("agenthome team down")
    assert not listed(team, "ana").running


def test_git_refuses_a_command(page, team, repo):
    outside_lease, in_home = (text.strip() for text in blocks(GUIDE, "text"))
    change = "echo more >> docs/guide.md; git commit -qam Explain"
    commit(repo, {"agent-lease.json": json.dumps({"allowed_write": ["src/"]})})
    ana = team.add("ana")
    assert outside_lease in as_agent(team, "ana", change, status="fails").stderr
    commit(repo, {"agent-lease.json": json.dumps({"allowed_write": ["src/", "docs/"]})})
    page.run("agenthome team refresh")
    assert "docs/" in (ana.home / "AGENTS.md").read_text()
    as_agent(team, "ana", change)

    team.assign("ana", "Explain it", allow=["docs/guide.md"])
    change = "echo more >> src/app.py; git commit -qam Explain"
    assert "this agent's own lease" in as_agent(team, "ana", change, status="fails").stderr
    page.run("agenthome task cancel")
    as_agent(team, "ana", change)
    team.assign("ana", "Explain it", allow=["docs/", "src/"])

    assert in_home in run(ana.home, "git", "status", status="fails").stderr
    (remedy,) = re.findall("`(cd .*?)`", text_of(GUIDE))
    run(ana.home, "sh", "-c", f"{remedy} && git status")


def test_there_is_a_conflict(page, team, repo, ana):
    deliver(team, "ana", {"src/app.py": "ana's\n"}, "Change it")
    commit(repo, {"src/app.py": "main's\n"})
    page.follow(until="agenthome exec")
    assert "src/app.py" in brief(ana)
    page.run("agenthome exec", fails=True)
    write(page.run("agenthome team path").strip(), {"src/app.py": "ana's\nmain's\n"})
    page.follow()
    assert (repo / "src/app.py").read_text() == "ana's\nmain's\n"


def test_a_command_was_killed_or_is_waiting(page, team, repo, tmp_path):
    assert killed_at(repo, 3, "add", "ana")
    assert "agenthome team add ana" in page.run("agenthome doctor", fails=True)
    team.add("ana", "coordinator")
    team.retire("ana")

    ana = team.add("ana")
    commit(ana.worktree, {".gitattributes": "z filter=slow", "a": "x", "z": "x"})
    write(repo, {"README.md": "my own edit"})
    waiting, gate = slow_filter(repo, tmp_path)
    land = (sys.executable, "-m", "agenthome", "land", "ana")
    with process(*land, cwd=repo, start_new_session=True) as child:
        eventually(waiting.exists)
        for each in (child, *psutil.Process(child.pid).children(recursive=True)):
            each.kill()
    gate.touch()
    assert git(repo, "status", "--porcelain") != "M README.md"
    page.run("agenthome doctor --fix")
    assert git(repo, "status", "--porcelain") == "M README.md"


def test_the_repo_was_moved(page, team, repo, tmp_path):
    configure(repo, "land.check = 'true'")
    commit(team.add("ana").worktree, {"new.txt": "new"})
    page.cwd = repo.rename(tmp_path / "moved")
    assert listed(Team.open(page.cwd), "ana").state == "broken"
    page.follow()
    Team.open(page.cwd).land("ana")
    assert (page.cwd / "new.txt").exists()


def test_work_is_missing(page, team, ana):
    work = ana.worktree / "idea.txt"
    as_agent(team, "ana", "echo half an idea > idea.txt; git clean -fdq")
    assert not work.exists()
    page.run("agenthome rewind")
    assert work.exists() and "idea.txt" in page.run("agenthome checkpoints")
    as_agent(team, "ana", "git restore README.md")  # This takes a checkpoint.
    shutil.rmtree(ana.home)
    page.run("agenthome doctor --fix")
    assert work.exists()
    team.retire("ana", force=True)
    page.run("agenthome team restore")
    assert work.read_text() == "half an idea\n"


@pytest.mark.slow
@pytest.mark.hosts
def test_a_host_is_down_or_gone(page, team, repo, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
    with host_servers.sshd() as box:
        monkeypatch.setenv("PATH", f"{box.bin}{os.pathsep}{os.environ['PATH']}")
        configure(repo, f"runtime = 'shell'\n[hosts.box]\n{box.settings}")
        team.add("ana", host="box")
        as_agent(team, "ana", "echo fetched > new.txt; git add .; git commit -qm New")
        team.diff("ana")
        page.run("agenthome host check")

        run("/", box.bin / "ssh", "-O", "exit", "box")
        with (box.folder / "config").open("a") as config:
            config.write("Port 23\n")  # The server's own network has nothing there.
        page.run("agenthome host check", fails=True)
        assert "ana" in page.run("agenthome host write-off box --dry-run")
        page.follow()
    assert (team.path("ana") / "new.txt").read_text() == "fetched\n"


def test_the_disk_is_filling_up(page, team, repo, ana):
    commit(ana.worktree, {"new.txt": "new"})
    team.land("ana")
    team.fill_spares(1)
    page.follow(until="agenthome gc")
    assert_only(repo)
    assert not list(repo.glob(".git/worktrees/*"))
    (record,) = repo.glob(".git/agenthome/archives/*/archive.json")
    last_week = (datetime.now(UTC) - timedelta(days=8)).isoformat()
    record.write_text(json.dumps(json.loads(record.read_text()) | {"created": last_week}))
    assert "ana" in page.run("agenthome gc --dry-run") and record.exists()
    page.follow()
    assert not record.exists()
