"""A tool's schemas, from the signature of its method."""

import inspect
import operator
import os
from collections.abc import Iterable, Mapping
from functools import cache, reduce
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

import msgspec

from agenthome.cli.mcp.tools import Tool
from agenthome.errors import InputError, did_you_mean
from agenthome.project.config import schema

# For the arguments that their names and their methods' docstrings leave unclear.
_ARGUMENTS = {
    "name": "The agent.",
    "names": "The agents.",
    "specs": "The agents, such as ana, cora@coordinator or bo@team/reviewer=codex.",
    "prompt": "The task.",
    "what": "An agent's name, for its latest land, or a task's id.",
    "outputs": "Files or folders to deliver, such as src/b.py or reports/a.md.",
    "checks": "Shell commands that must pass in the worktree.",
    "allow": "Narrows the lease to these paths, such as src/.",
    "paths": "Only these files or folders, from the top of the worktree.",
    "after": "The ids of the tasks that must be done first.",
    "race": "How many workers try the task at once.",
    "start": "Then start the agents.",
    "base": "Start at this commit, and not at main. Work from a branch lands on that branch.",
    "branch": "The branch's name, if not the default one.",
    "reuse_branch": "Go on from the branch if it already exists.",
    "blueprint": "The set of roles: a name or a folder.",
    "profile": "The role, such as developer.",
    "host": "A name from host_list, or local.",
    "sandbox": "Run the agents in a sandbox.",
    "model": "The model, by the name that the runtime has for it.",
    "squash": "Land the work as one commit.",
    "strategy": "By default, the project's.",
    "into": "The branch to land on, if not the one that the agent started from.",
    "message": "The commit's message. By default, it is made from the task's goal.",
    "prove": "Also find out whether the work's tests fail without its change.",
    "staged": "Check only the staged changes.",
    "id": "The task's id.",
    "timeout": "In seconds.",
    "dry_run": "Show what would happen, and change nothing.",
    "force": "Go on although the agent is busy or has changes. Its work is saved.",
}
_OUTCOME = {
    "ok": {"type": "boolean"},
    "dry_run": {"type": "boolean"},
    "check_only": {"type": "boolean"},
    "notices": {"type": "array", "items": {"type": "string"}},
    "error": {
        "type": "object",
        "properties": {
            **{key: {"type": "string"} for key in ("code", "message", "hint")},
            "details": {"type": "object"},
        },
        "required": ["code", "message", "hint"],
    },
}


def of_input(tool: Tool) -> dict[str, Any]:
    return _object_schema(_arguments_type(tool))


def of_output(tool: Tool) -> dict[str, Any]:
    """Only `ok` is required, since a call that was refused has no result."""
    result = get_type_hints(tool.method)["return"]
    found = _object_schema(
        msgspec.defstruct("Result", [(tool.key, result)]) if tool.key else result
    )
    return found | {"properties": found["properties"] | _OUTCOME, "required": ["ok"]}


def checked_arguments(tool: Tool, given: Mapping[str, object]) -> dict[str, object]:
    shape = _arguments_type(tool)
    known = shape.__struct_fields__
    for key in given:
        if key not in known:
            hint = did_you_mean(key, known, f"The keys are: {', '.join(known)}.")
            raise InputError("usage", f"{tool.name}: unknown key '{key}'", hint)
    try:
        return msgspec.structs.asdict(schema.convert(given, shape, tool.name))
    except InputError as error:
        raise InputError("usage", error.message, "Correct it, and call again.") from None


@cache
def _arguments_type(tool: Tool) -> type[msgspec.Struct]:
    hints = get_type_hints(tool.method)
    _team, *parameters = inspect.signature(tool.method).parameters.values()
    fields: list[Any] = [
        (
            p.name,
            Annotated[_as_json(hints[p.name]), msgspec.Meta(description=_ARGUMENTS.get(p.name))],
            msgspec.NODEFAULT if p.default is p.empty else p.default,
        )
        for p in parameters
        if p.name != "no_check"  # That is a person's choice, even on a server that acts as one.
    ]
    return msgspec.defstruct("Arguments", fields, kw_only=True, forbid_unknown_fields=True)


def _as_json(hint: Any) -> Any:
    """A method takes any iterable and any kind of path. JSON has lists and text."""
    origin, arguments = get_origin(hint), map(_as_json, get_args(hint))
    if origin in (Union, UnionType):
        return reduce(operator.or_, arguments)
    if origin is Iterable:
        return list.__class_getitem__(*arguments)
    return str if origin is os.PathLike else hint


def _object_schema(shape: type) -> dict[str, Any]:
    """MCP wants an object at the top, where msgspec puts a reference."""
    definitions = msgspec.json.schema(shape, schema_hook=lambda path: {"type": "string"})["$defs"]
    top: dict[str, Any] = definitions.pop(shape.__name__)
    del top["title"]
    return top | ({"$defs": definitions} if definitions else {})
