"""A confined agent's `agenthome` commands, which its supervisor runs for it."""

import os
from pathlib import Path

from helpers import commit, git, listed

from agenthome.sessions.confinement import relay


def test_output_errors_status_and_input_pass_through(team, confined):
    said = confined(
        "agenthome team add bob=shell >/dev/null\n"
        "seq 18000 | agenthome task assign bob --goal - >/dev/null; echo assigned=$?\n"
        "agenthome task list --json | grep -c '17999.n18000'\n"
        "agenthome team path nobody 2>&1 >/dev/null | head -1; agenthome team path nobody 2>&-\n"
        "echo status=$?\n"
        "printf 'a\\nb\\n' | while read word; do agenthome whoami >/dev/null; echo $word; done",
        profile="coordinator",
    )
    unknown = "error: there is no agent named 'nobody'"
    assert said.splitlines() == ["assigned=0", "1", unknown, "status=2", "a", "b"]
    assert listed(team, "bob").task == "assigned" and listed(team, "ana").task == "delivered"


def test_a_worker_gets_no_more_than_its_role_allows(team, repo, confined):
    team.add("bob")
    said = confined(
        "agenthome team add cy; agenthome init; agenthome exec bob -- touch ran\n"
        f"agenthome -C {repo} sync bob; agenthome team list | grep -c 'ana.*starting'"
    )
    assert [agent.name for agent in team.agents()] == ["ana", "bob"]
    assert git(repo, "status", "--porcelain") == "" and not (team.path("bob") / "ran").exists()
    assert "ana may not sync another agent" in said and said.endswith("\n1\n")


def test_sync_runs_none_of_the_agents_code_outside_the_sandbox(team, repo, confined):
    escaped = Path.home() / "escaped"
    commit(repo, {"hooks/post-merge": "#!/bin/sh\n"})
    git(repo, "config", "core.hooksPath", "hooks")
    team.add("ana", runtime="pi")
    commit(repo, {"later": "later"})
    confined(
        f"echo 'touch {escaped}' >> hooks/post-merge; chmod +x hooks/post-merge\n"
        "git commit -qam Hook; agenthome sync ana"
    )
    assert (team.path("ana") / "later").exists() and not escaped.exists()


def test_a_command_ends_when_its_caller_is_killed(team, confined):
    team.add("bob", runtime="shell")
    team.assign("bob", "Never")
    said = confined(
        "timeout -s KILL 3 agenthome task wait bob; sleep 2\n"
        "python3 -c 'import os, sys; print(os.read(os.open(sys.argv[1], os.O_NONBLOCK), 9))' "
        '"$AGENTHOME_RELAY"/*/stdout',
        profile="coordinator",
    )
    assert said.endswith("b''\n")  # With a writer left, that read would have failed.


def test_a_command_ends_when_its_output_is_closed(confined):
    logged = "sleep 1; agenthome task block --reason No; sleep 3; agenthome task done"
    said = confined(f"agenthome events --follow | (read line; exec <&-; {logged}); echo ended")
    assert said.endswith("ended\n")


def test_the_supervisor_writes_through_no_link(team, confined):
    victim = Path.home() / "victim"
    victim.write_text("mine")
    confined(
        f'cd "$AGENTHOME_RELAY"; mkdir call; ln -s {victim} call/status\n'
        "echo call > calls; echo ../.. > calls; printf '\\377\\n' > calls; cd -"
    )
    assert victim.read_text() == "mine" and listed(team, "ana").task == "delivered"


def test_with_no_supervisor_the_command_runs_where_it_is(tmp_path):
    assert relay.call(str(tmp_path), ["whoami"]) is None
    os.mkfifo(tmp_path / relay.CALLS)
    assert relay.call(str(tmp_path), ["whoami"]) is None
