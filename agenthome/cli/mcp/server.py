"""The server, over stdio."""

import asyncio
import json
import os
import signal
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from agenthome.cli import background
from agenthome.cli.mcp import schemas, tools
from agenthome.cli.mcp.tools import Effect, Tool
from agenthome.errors import AgenthomeError, InputError, RefusedError, did_you_mean
from agenthome.results.progress import Event
from agenthome.team import Team
from agenthome.version import VERSION

# A client may give up on a call that reports nothing.
_SECONDS_BETWEEN_REPORTS = 5
_MAX_NOTICES = 50
_INSTRUCTIONS = """\
agenthome gives each coding agent a home, a git worktree and a branch. A lead calls team_add, \
task_assign, team_up, task_wait, land and team_retire, in that order. A worker commits its work, \
then calls task_done. A hint may name a command, such as `agenthome team up`. The tool with that \
name, team_up, does the same."""


def serve(folder: str) -> None:
    team = Team.open(folder)
    offered = tools.offered(team, _become_caller(team))
    # The SDK reads stdin in a thread, which would keep a KeyboardInterrupt waiting.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    asyncio.run(_serve(folder, {tool.name: tool for tool in offered}))


def _become_caller(team: Team) -> str | None:
    """A server in an agent's home is that agent, even if its client left out the environment."""
    try:
        agent = team.whoami()
    except InputError as error:
        if error.code != "not_in_a_home":
            raise
        return None
    os.environ.setdefault("AGENTHOME_HOME", str(agent.home))
    return agent.name


async def _serve(folder: str, offered: dict[str, Tool]) -> None:
    listed = types.ListToolsResult(tools=list(map(_described, offered.values())))

    async def list_tools(*_: object) -> types.ListToolsResult:
        return listed

    server = Server(
        "agenthome",
        version=VERSION,
        instructions=_INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=partial(_call, folder, offered),
    )
    async with stdio_server() as (requests, answers):
        await server.run(requests, answers, server.create_initialization_options())


def _described(tool: Tool) -> types.Tool:
    return types.Tool(
        name=tool.name,
        description=tools.description(tool),
        input_schema=schemas.of_input(tool),
        output_schema=schemas.of_output(tool),
        annotations=types.ToolAnnotations(
            read_only_hint=tool.effect is Effect.READS,
            destructive_hint=tool.effect is Effect.DESTROYS,
            open_world_hint=tool.uses_network,
        ),
    )


async def _call(
    folder: str,
    offered: dict[str, Tool],
    context: ServerRequestContext[Any],
    request: types.CallToolRequestParams,
) -> types.CallToolResult:
    reports, notices, doing = count(1), list[str](), request.name

    async def on_progress(event: Event) -> None:
        nonlocal doing
        text = _as_unicode(f"{event.agent}: {event.message}" if event.agent else event.message)
        if event.kind == "step":
            doing = text
        elif event.kind in ("note", "warning"):
            notices.append(f"{event.kind}: {text}")
        await context.session.report_progress(next(reports), None, text)

    async def keep_reporting() -> None:
        with suppress(Exception):  # The client has gone, which ends the call too.
            while True:
                await asyncio.sleep(_SECONDS_BETWEEN_REPORTS)
                await context.session.report_progress(next(reports), None, doing)

    reporter = asyncio.create_task(keep_reporting())
    try:
        tool = _find(offered, request.name)
        arguments = schemas.checked_arguments(tool, request.arguments or {})
        data = await background.call(folder, on_progress, tools.use, tool.name, arguments)
    except AgenthomeError as error:
        data = tools.failure(error)
    finally:
        reporter.cancel()
    if notices:
        data["notices"] = notices[-_MAX_NOTICES:]
    text = _as_unicode(json.dumps(data, ensure_ascii=False))
    return types.CallToolResult(
        content=[types.TextContent(text=text)],
        structured_content=json.loads(text),
        is_error=not data["ok"],
    )


def _find(offered: dict[str, Tool], name: str) -> Tool:
    if name in offered:
        return offered[name]
    if name in tools.BY_NAME:
        hint = "Report what you need to your lead."
        if tools.BY_NAME[name].is_for_agents:
            hint = "Only a server that was started in an agent's home has it."
        raise RefusedError("not_allowed", f"the tool {name} is not offered to you", hint)
    hint = did_you_mean(name, offered, "List the tools to see what there is.")
    raise InputError("usage", f"there is no tool '{name}'", hint)


def _as_unicode(text: str) -> str:
    """A path or a diff may have bytes that are not UTF-8, which the protocol cannot carry."""
    return text.encode(errors="replace").decode()
