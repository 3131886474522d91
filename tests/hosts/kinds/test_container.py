import os
import shlex

import pytest
from helpers import as_agent, eventually, listed, raises, said, script
from host_servers import ENGINES

from agenthome import AgenthomeError

pytestmark = [pytest.mark.slow, pytest.mark.hosts]


@pytest.fixture(params=ENGINES)
def kind(request):
    return request.param


@pytest.fixture
def engine(use, kind):
    return use(there=kind)[0]


@pytest.fixture
def wrap(engine, tmp_path, monkeypatch):
    """`wrap(lines)` runs those lines in place of the engine's client, which is `$real`."""
    monkeypatch.setenv("PATH", f"{tmp_path / 'wrapped'}{os.pathsep}{os.environ['PATH']}")
    path = tmp_path / "wrapped" / engine.program.name
    return lambda lines: script(path, f"real={engine.program}\n{lines}")


def failing(pattern):
    return f"""echo "$*" | grep -qE '{pattern}' || exec $real "$@"; echo it failed >&2; exit 125"""


def test_check_starts_a_container_and_names_what_it_lacks(team, use, kind):
    (engine,) = use('runtime = "codex"', there=kind)
    checks = team.setup_host("there").checks
    passed = [check.name for check in checks if check.ok]
    assert passed == ["link", "start", "python", "git", "tmux", "folder", "agenthome"]
    assert (checks[-1].detail, engine.made()) == ("codex was not found", [])


def test_limits_hold_and_running_out_of_memory_is_named(team, use, kind, out, events):
    hog = """runtime = 'hog'\nruntimes.hog.command = ['python3', '-c', 'b"x" * (600 << 20)']"""
    use(hog, table='memory = "300m"\ncpus = 1.5', there=kind)
    team.add("ana", host="there")
    limits = out("cd /sys/fs/cgroup; cat cpu.max 2>/dev/null || cat cpu*/cpu.cfs_quota_us")
    assert limits.startswith("150000")
    try:
        team.up()
    except AgenthomeError as error:  # Whether it dies within its first second depends on the load.
        assert error.code == "runtime_exited"
    assert eventually(lambda: "out of memory" in (listed(team, "ana").activity_detail or ""))
    assert "out of memory" in said(events, "warning")


def test_a_container_that_cannot_be_started_or_reached_is_kept(team, engine, wrap, out):
    team.add("ana", host="there")
    team.down()
    wrap(failing("^start"))
    with raises(4, "host_failed", "does not show that ana's files are gone"):
        team.write_off("there")

    # Another command starts it just after this one was turned away.
    wrap(f'$real "$@" && exit\n$real start {engine.made()[0]} > /dev/null\nexit 125')
    assert out("cat README.md") == "hello\n"

    wrap(failing("^(ps|exec)"))
    team.write_off("there")
    wrap(failing("^start"))
    with raises(3, "agent_exists", "left over"):
        team.restore("ana")
    assert engine.made()


def test_what_cannot_be_saved_stays_and_what_is_gone_is_not_made_anew(team, engine, out):
    team.add("ana", host="there")
    out("/usr/bin/git worktree add -q --detach /tmp/second")
    with raises(3, "other_worktree", "/tmp/second"):
        team.retire("ana", force=True)
    out("/usr/bin/git worktree remove /tmp/second; rm .git ../.agenthome/identity.json")
    with raises(3, "home_damaged", "podman cp"):
        team.retire("ana", force=True)

    engine.destroy(*engine.made())
    for action in (team.up, lambda: team.retire("ana", force=True)):
        with raises(3, "workspace_missing", "write-off there ana"):
            action()
    assert listed(team, "ana").activity == "unknown" and engine.made() == []
    team.write_off("there", ["ana"])
    assert team.restore("ana").state == "ready"

    # With its identity file, even a worktree that git has lost can be saved.
    out("cp README.md work.txt; rm .git; /usr/bin/git init -q")
    team.retire("ana", force=True)
    (saved,) = team.restore("ana", host="local").home.glob("worktree-replaced-*/work.txt")
    assert (saved.read_text(), engine.made()) == ("hello\n", [])


def test_a_write_off_keeps_the_part_of_an_archive_that_arrived(team, engine, wrap, out):
    team.add("ana", host="there")
    out("git commit -q --allow-empty -m work; echo precious > work.txt")
    wrap(failing("home.tar"))
    with raises(4, "host_unreachable"):
        team.retire("ana", force=True)
    engine.clear()
    team.write_off("there")
    assert (team.restore("ana", host="local").worktree / "work.txt").read_text() == "precious\n"


def test_the_container_is_the_boundary_so_a_runtime_needs_no_sandbox(team, engine):
    team.add("ana", runtime="claude-code", host="there")
    ask = (
        "from agenthome.project import context, locate; from pathlib import Path\n"
        "from agenthome.sessions.confinement import choice\n"
        "agent = context.Context(locate.locate(Path.cwd())).agent('ana')\n"
        "print(choice.for_launch(agent, is_headless=True))"
    )
    python = '"$(cat "$(git rev-parse --git-common-dir)/agenthome/python")"'
    assert as_agent(team, "ana", f"{python} -c {shlex.quote(ask)}").stdout == "host\n"
