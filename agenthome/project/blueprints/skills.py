"""Checking skills against the Agent Skills format. A runtime silently skips an invalid skill."""

import re
from collections.abc import Iterator
from pathlib import Path

from agenthome.errors import InputError
from agenthome.project.blueprints.formats import FRONT_MATTER
from agenthome.project.config import load, schema
from agenthome.results.blueprints import Blueprint
from agenthome.util.value import Value

_FOLDER = ".agents/skills/"
_FILE = "SKILL.md"
_NAME = re.compile(r"(?=.{1,64}$)[a-z0-9]+(-[a-z0-9]+)*")


class _SkillHeader(Value):
    name: str
    description: str


def warnings(blueprint: Blueprint) -> Iterator[str]:
    for profile in blueprint.profiles.values():
        paths = (path.split("/") for path in profile.files if path.startswith(_FOLDER))
        for skill in sorted({names[2] for names in paths if len(names) > 3}):
            if problem := _problem(skill, profile.files.get(f"{_FOLDER}{skill}/{_FILE}")):
                yield f"runtimes may skip {profile.id}'s skill '{skill}': {problem}"


def _problem(skill: str, file: Path | None) -> str | None:
    if file is None:
        return f"it has no {_FILE}"
    try:
        match = FRONT_MATTER.match(load.read_text(file))
        if match is None:
            return f"{_FILE} must start with a name and a description, between two `---` lines"
        data = load.parse(match[1], ".yaml", _FILE)
        header = schema.convert(data, _SkillHeader, _FILE)
    except InputError as error:
        return error.message
    if header.name != skill:
        return f"{_FILE} calls it '{header.name}', which is not its folder's name"
    if not _NAME.fullmatch(header.name):
        return "a name is up to 64 lower-case letters, digits and single hyphens"
    if not 0 < len(header.description.strip()) <= 1024:
        return "its description must be 1 to 1,024 characters long"
    return None
