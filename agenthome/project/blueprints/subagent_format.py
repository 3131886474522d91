"""Claude Code's subagent files: a folder of Markdown files, each of them one profile."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from agenthome.errors import InputError
from agenthome.project.config import load, schema
from agenthome.project.store import records
from agenthome.results.project import Blueprint, Profile
from agenthome.util.value import Value

FOLDER = ".claude/agents"

_ONLY_FOR_DISPLAY = ("color",)


class _FrontMatter(Value):
    name: str
    description: str = ""
    tracks_main: bool = False
    runtime: str | None = None
    sandbox: bool = False
    allowed_write: tuple[str, ...] | None = None


def read(folder: Path) -> Blueprint | None:
    """None if no file in the folder is a subagent. An invalid file does not hide the others."""
    profiles, _ = scan(folder)
    return Blueprint(FOLDER, "Claude Code subagents", folder, {}, profiles) if profiles else None


def scan(folder: Path) -> tuple[dict[str, Profile], dict[str, InputError]]:
    """The valid subagents, and the error for each invalid one, by name."""
    from agenthome.project.blueprints import skills

    profiles, errors = {}, {}
    for path in sorted([*folder.glob("*.md"), *folder.glob("*/*.md")]):
        name = path.stem
        try:
            text = load.read_text(path)
            header = skills.FRONT_MATTER.match(text)
            if header and "description" in (keys := _keys(header[1])):
                name = str(keys.setdefault("name", name))
                profiles[records.check_name(name, "a profile")] = _profile(
                    path, keys, text[header.end() :]
                )
        except InputError as error:
            errors[name] = error
    return profiles, errors


def _profile(path: Path, keys: dict[str, Any], body: str) -> Profile:
    header = schema.convert(keys, _FrontMatter, path)
    known = (*header.__struct_fields__, *_ONLY_FOR_DISPLAY)
    return Profile(
        id=header.name,
        description=" ".join(header.description.split()),
        tracks_main=header.tracks_main,
        instructions=body.strip(),
        runtime=header.runtime,
        sandbox=header.sandbox,
        allowed_write=header.allowed_write,
        not_applied=tuple(key for key in keys if key not in known),
    )


def _keys(front_matter: str) -> dict[str, Any]:
    """Each key is read alone, since Claude Code accepts a description that is not valid YAML."""
    keys: dict[str, Any] = {}
    for key, value in re.findall(
        r"(?ms)^([A-Za-z_][\w-]*):(.*?)(?=^[A-Za-z_][\w-]*:|\Z)", front_matter
    ):
        keys[key] = value.strip()
        with suppress(InputError):
            parsed = load.parse(f"{key}: {value}", ".yaml", key).get(key, "")
            if key not in ("name", "description") or isinstance(parsed, str):
                keys[key] = parsed
    return keys
