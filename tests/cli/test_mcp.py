"""The MCP server, through the SDK's own client."""

import asyncio
import json
import os
import sys
from contextlib import asynccontextmanager

import jsonschema
import pytest
from helpers import ROOT, commit, configure, eventually, git, in_event_loop, is_alive, run, write
from mcp import Client, StdioServerParameters

from agenthome import AgenthomeError, Team
from agenthome.cli.mcp import schemas, tools


@asynccontextmanager
async def connected(folder):
    """As some clients do, this passes on little of the environment."""
    env = {name: os.environ[name] for name in ("HOME", "PATH", "TMUX_TMPDIR")}
    argv = ["-m", "agenthome", "mcp"]
    server = StdioServerParameters(command=sys.executable, args=argv, cwd=folder, env=env)
    async with Client(server) as client:
        yield client


async def offered(client):
    return {tool.name: tool for tool in (await client.list_tools()).tools}


def assert_in_schema(tool, data):
    jsonschema.Draft202012Validator(schemas.of_output(tools.BY_NAME[tool])).validate(data)


async def call(client, tool, error=None, /, **arguments):
    result = await client.call_tool(tool, arguments)
    data = result.structured_content
    assert data == json.loads(result.content[0].text)
    assert (result.is_error, data.get("error", {}).get("code")) == (bool(error), error), data
    if tool in tools.BY_NAME:  # The client does not check an error.
        assert_in_schema(tool, data)
    assert error is None or data["error"]["hint"]
    return data


def use(team, tool, error=None, /, **arguments):
    """As `call` does, but in this process."""
    try:
        data = tools.use(team, tool, schemas.checked_arguments(tools.BY_NAME[tool], arguments))
    except AgenthomeError as refusal:
        data = tools.failure(refusal)
    data = json.loads(json.dumps(data))
    assert (data["ok"], data.get("error", {}).get("code")) == (not error, error), data
    assert_in_schema(tool, data)
    return data


def test_a_task_from_assign_to_land(repo, team):
    (added,) = use(team, "team_add", specs=["ana"])["agents"]
    use(team, "task_assign", name="ana", goal="Add it", outputs=["worktree/src/new.py"])
    early = use(team, "task_verify", "task_failed", name="ana")
    assert [finding for finding in early["findings"] if not finding["ok"]]
    use(team, "task_wait", "timeout", names=["ana"], timeout=0.1)
    made = commit(added["worktree"], {"src/new.py": "new"})
    assert use(Team.open(added["home"]), "task_done", note="Here")["commit"] == made
    assert use(team, "task_wait", names=["ana"])["delivered"] == ["ana"]
    assert use(team, "land", name="ana", dry_run=True)["dry_run"]
    assert use(team, "land", name="ana")["paths"] == ["src/new.py"]
    assert use(team, "team_list")["agents"][0]["task"] == "landed"
    assert [event["kind"] for event in use(team, "events", last=1)["events"]] == ["landed"]


@in_event_loop
async def test_a_server_in_a_home_is_that_worker(team, ana):
    team.add("bob")
    team.assign("ana", "Add it")
    made = commit(ana.worktree, {"src/new.py": b"caf\xe9\n"})
    async with connected(ana.worktree) as worker:
        names = set(await offered(worker))
        assert names >= {"task_done", "task_block", "sync", "team_list"}
        assert not names & {"land", "submit", "task_assign", "team_retire", "sync_all", "send"}
        await call(worker, "land", "not_allowed", name="ana")
        await call(worker, "lease_reset", "not_allowed", name="bob")
        assert (await call(worker, "task_done"))["commit"] == made
        assert "+caf?" in (await call(worker, "diff", name="ana"))["patch"]


def test_the_manual_says_who_is_offered_what(team, ana):
    section = (ROOT / "docs/reference/scripting.md").read_text().split("\n## MCP\n")[1]
    rows = section.split("| --- | --- |\n")[1].split("\n\n")[0]
    readers, everyone, agents, own, leads = (set(row.split("`")[1::2]) for row in rows.split("\n"))
    assert readers | {"whoami"} == {t.name for t in tools.TOOLS if t.effect is tools.Effect.READS}
    common = readers | everyone | own
    assert {tool.name for tool in tools.offered(team, None)} == common | leads
    for agent, expected in ((ana, agents), (team.add("cora", "coordinator"), agents | leads)):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("AGENTHOME_HOME", str(agent.home))
            assert {tool.name for tool in tools.offered(team, agent.name)} == common | expected


@in_event_loop
async def test_schemas_hints_and_bad_calls(repo, team, ana):
    team.set_secret("ana", "TOKEN", "hunter2-hunter2")
    async with connected(repo) as lead:
        listed = await offered(lead)
        assert not listed.keys() & {"trust", "gc", "secret_set", "exec", "host_write_off"}
        for tool in listed.values():
            assert tool.description
            jsonschema.Draft202012Validator.check_schema(tool.input_schema)
            jsonschema.Draft202012Validator.check_schema(tool.output_schema)
        assert listed["task_assign"].input_schema["required"] == ["name", "goal"]
        hints = {name: tool.annotations for name, tool in listed.items()}
        assert (hints["land"].destructive_hint, hints["land"].read_only_hint) == (True, False)
        assert (hints["diff"].destructive_hint, hints["diff"].read_only_hint) == (False, True)
        assert await call(lead, "secret_list", name="ana") == {"ok": True, "secrets": ["TOKEN"]}
        assert "team_list" in (await call(lead, "team_lst", "usage"))["error"]["hint"]
        assert "'name'" in (await call(lead, "land", "usage", nam="ana"))["error"]["hint"]
        wrong = await call(lead, "team_retire", "usage", names="ana")
        assert "'names' must be a list" in wrong["error"]["message"]


def test_every_other_tool_answers_in_its_schema(repo, team, ana, origin):
    team.add("rae", "reviewer")
    commit(ana.worktree, {"src/new.py": "new"})
    write(repo, {"tasks.toml": "[[task]]\nid = 'two'\ngoal = 'Two'"})
    name = {"name": "ana"}
    calls = {
        **dict.fromkeys(("team_path", "team_logs", "lease_check", "sync", "task_cancel"), name),
        **{tool: {} for tool in ("conflicts", "blueprint_list", "host_list", "doctor", "sync_all")},
        **{tool: {} for tool in ("team_down", "team_refresh", "task_list", "pull")},
        **{tool: {"dry_run": True} for tool in ("team_create", "run")},
        "send": name | {"text": "Hello"},
        "review_request": name | {"by": "rae"},
        "review_approve": name,
        "submit": name,
        "access": name,
        "land_many": {"names": ["ana"], "check_only": True},
        "review_reject": name | {"note": "No"},
        "lease_reset": name,
        "task_add": {"goal": "One", "id": "one"},
        "task_import": {"path": "tasks.toml"},
        **{tool: {"id": "one"} for tool in ("task_show", "task_drop", "task_retry", "task_close")},
        "report": {"since": "1h"},
        "team_retire": {"names": ["ana"], "force": True},
        "team_restore": name,
        "team_retire_all": {"force": True},
    }
    for tool, arguments in calls.items():
        use(team, tool, **arguments)


@in_event_loop
async def test_a_long_call_reports_progress_and_can_be_cancelled(repo, team, tmp_path):
    pid_file, gate = tmp_path / "pid", tmp_path / "gate"
    check = f"echo $$ > {pid_file}; [ -e {gate} ] || exec sleep 600"
    configure(repo, f"land.check = '{check}'")
    commit(team.add("ana").worktree, {"src/new.py": "new"})
    main, reported = git(repo, "rev-parse", "main"), []

    async def on_progress(progress, total, message):
        reported.append(message)

    async with connected(repo) as lead:
        land = lead.call_tool("land", {"name": "ana"}, progress_callback=on_progress)
        landing = asyncio.create_task(land)
        await asyncio.to_thread(eventually, lambda: "land.check" in " ".join(reported))
        await asyncio.to_thread(eventually, lambda: pid_file.exists() and pid_file.read_text())
        assert (await call(lead, "team_list"))["agents"][0]["name"] == "ana"
        landing.cancel()
        await asyncio.to_thread(eventually, lambda: not is_alive(int(pid_file.read_text())))
        assert git(repo, "rev-parse", "main") == main
    gate.touch()
    assert team.land("ana").paths == ("src/new.py",)


def test_a_long_patch_comes_in_parts(team, ana):
    commit(ana.worktree, {"src/long.py": "line\n" * 15_000})
    first, note = tools.use(team, "diff", {"name": "ana"})["patch"].rsplit("\n", 1)
    rest = tools.use(team, "diff", {"name": "ana", "offset": len(first)})["patch"]
    assert f"offset={len(first)}" in note and first + rest == team.diff("ana").patch


def test_without_the_sdk(repo):
    hidden = "import sys; sys.modules['mcp'] = None; from agenthome.__main__ import main; main()"
    done = run(repo, sys.executable, "-c", hidden, "mcp", status=2)
    assert "'.[mcp]'" in done.stderr
    assert done.stdout == ""


def test_a_goal_past_its_limit_is_refused(team, ana):
    goal = "x" * 100_001
    for tool, arguments in {
        "new": {"prompt": goal},
        "task_add": {"goal": goal},
        "task_assign": {"name": "ana", "goal": goal},
    }.items():
        assert "100 kB" in use(team, tool, "usage", **arguments)["error"]["message"]
    assert team.tasks() == []
