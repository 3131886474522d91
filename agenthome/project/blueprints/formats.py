"""Reading a blueprint's folder, in our own format, in aweb's or as Claude Code's subagents."""

import posixpath
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import asdict

from agenthome.errors import InputError, did_you_mean, invalid_file
from agenthome.project.blueprints import file_list
from agenthome.project.blueprints.file_list import Tree
from agenthome.project.config import load, schema, settings
from agenthome.project.store import records
from agenthome.results.blueprints import Blueprint, Profile
from agenthome.util import path_patterns
from agenthome.util.value import Value

T = TypeVar("T")

OWN_FILE = "blueprint.toml"
SUBAGENTS = ".claude/agents"
FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_ONLY_FOR_DISPLAY = ("color",)
_KEY_AND_VALUE = r"(?ms)^([A-Za-z_][\w-]*):(.*?)(?=^[A-Za-z_][\w-]*:|\Z)"


def read(folder: Path) -> Blueprint:
    """Read all of a blueprint, and raise an error if any part is invalid."""
    for name, reader in ((OWN_FILE, _own_blueprint), ("blueprint.yaml", _aweb_blueprint)):
        if (folder / name).exists():
            return _checked(reader(file_list.scan(folder), folder / name), folder / name)
    profiles, _ = subagents(folder)
    if not profiles:
        hint = "Check the path, or start one with `agenthome blueprint new NAME`."
        raise invalid_file(folder, "has no blueprint.toml or blueprint.yaml", hint)
    return _checked(Blueprint(SUBAGENTS, "Claude Code subagents", folder, {}, profiles), folder)


def _checked(blueprint: Blueprint, where: Path) -> Blueprint:
    if not blueprint.profiles:
        raise invalid_file(where, "has no profiles", "Add one under profiles/.")
    for item in blueprint.profiles.values():
        records.check_name(item.id, "a profile")
        path_patterns.clean(item.allowed_write or (), f"{where.parent}/profiles/{item.id}")
    for profile_id, number in blueprint.roster.items():
        if profile_id not in blueprint.profiles:
            hint = did_you_mean(profile_id, blueprint.profiles, f"Add profiles/{profile_id}/.")
            problem = f"the roster names '{profile_id}', which is not a profile"
            raise invalid_file(where, problem, hint)
        if number < 0:
            raise invalid_file(where, f"the count for '{profile_id}' must be 0 or more")
    if sum(blueprint.roster.values()) > records.MAX_AGENTS:
        raise invalid_file(where, "the roster has more than 1,000 agents")
    return blueprint


def _read_as(shape: type[T], path: Path) -> T:
    return schema.convert(load.read(path), shape, path)


# Our own format: `blueprint.toml`, and a `profile.toml` for each profile.


class _OwnBlueprint(schema.StrictTable):
    name: str
    description: str = ""
    roster: dict[str, int] = {}


class _OwnProfile(schema.StrictTable):
    tracks_main: bool
    description: str = ""
    runtime: str | None = None
    model: str | None = None
    sandbox: bool = False
    allowed_write: tuple[str, ...] | None = None


def _own_blueprint(tree: Tree, path: Path) -> Blueprint:
    file = _read_as(_OwnBlueprint, path)
    ids = sorted({name.split("/")[0] for name in tree.files_under("profiles", "") if "/" in name})
    profiles = {profile_id: _own_profile(tree, profile_id) for profile_id in ids}
    return Blueprint(file.name, file.description, tree.root, file.roster, profiles)


def _own_profile(tree: Tree, profile_id: str) -> Profile:
    folder = f"profiles/{profile_id}"
    file = _read_as(_OwnProfile, tree.root / folder / "profile.toml")
    instructions = load.read_text(tree.root / folder / "instructions.md")
    skills = tree.files_under(f"{folder}/skills", ".agents/skills/")
    artifacts = tree.files_under(f"{folder}/artifacts", "artifacts/")
    settings.check_model(file.model, f"{tree.root / folder}/profile.toml: 'model'", "invalid_file")
    return Profile(
        profile_id,
        instructions=instructions,
        files=skills | artifacts,
        model_runtime=file.runtime if file.model else None,
        **asdict(file),
    )


# aweb's format: `blueprint.yaml`, and a `profile.yaml` for each profile.


class _RosterEntry(Value):
    id: str
    default_count: int = 1


class _AwebBlueprint(Value):
    id: str
    profiles: tuple[_RosterEntry, ...]
    summary: str = ""


class _Resource(Value):
    path: str


class _AwebProfile(Value):
    name: str = ""
    mission: str = ""
    works_on_main: bool | None = None
    tracks_main: bool | None = None
    accepted_work: tuple[str, ...] = ()
    approval_required: tuple[str, ...] = ()
    instructions: str = ""
    skills: tuple[_Resource, ...] = ()
    artifacts: tuple[_Resource, ...] = ()


def _aweb_blueprint(tree: Tree, path: Path) -> Blueprint:
    file = _read_as(_AwebBlueprint, path)
    roster = {entry.id: entry.default_count for entry in file.profiles}
    profiles = {id_: _aweb_profile(tree, records.check_name(id_, "a profile")) for id_ in roster}
    return Blueprint(file.id, file.summary, tree.root, roster, profiles)


def _aweb_profile(tree: Tree, profile_id: str) -> Profile:
    folder = f"profiles/{profile_id}"
    path = tree.root / folder / "profile.yaml"
    file = _read_as(_AwebProfile, path)
    if {file.works_on_main, file.tracks_main} == {True, False}:
        raise invalid_file(path, "'works_on_main' and 'tracks_main' disagree", "Keep one.")
    instructions = ""
    if file.instructions or f"{folder}/instructions.md" in tree.files:
        source = tree.resolve(folder, file.instructions or "instructions.md", path)
        instructions = load.read_text(tree.root / source)
    return Profile(
        id=profile_id,
        description=" ".join(file.mission.split()),
        tracks_main=bool(file.works_on_main or file.tracks_main),
        instructions=_aweb_instructions(file, profile_id, instructions),
        files=_aweb_files(tree, folder, file, path),
    )


def _aweb_instructions(file: _AwebProfile, profile_id: str, instructions: str) -> str:
    parts = [f"# {file.name or profile_id}", file.mission]
    for title, items in (
        ("Work you accept", file.accepted_work),
        ("Ask for approval before", file.approval_required),
    ):
        if items:
            parts += [f"## {title}", "\n".join(f"- {item}" for item in items)]
    return "\n\n".join(part.strip() for part in (*parts, instructions) if part.strip())


def _aweb_files(tree: Tree, folder: str, file: _AwebProfile, where: Path) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for skill in file.skills:
        source = tree.resolve(folder, skill.path, where)
        source = posixpath.dirname(source) if source in tree.files else source
        files |= tree.files_under(source, f".agents/skills/{posixpath.basename(source)}/")
    for artifact in file.artifacts:
        source = tree.resolve(folder, artifact.path, where)
        target = "artifacts/" + source.removeprefix(f"{folder}/").removeprefix("artifacts/")
        is_file = source in tree.files
        files |= {target: tree.files[source]} if is_file else tree.files_under(source, f"{target}/")
    return files


# Claude Code's subagents: a folder of Markdown files, each of them one profile.


class _SubagentHeader(Value):
    description: str = ""
    tracks_main: bool = False
    runtime: str | None = None
    model: str | None = None
    sandbox: bool = False
    allowed_write: tuple[str, ...] | None = None


def subagents(folder: Path) -> tuple[dict[str, Profile], dict[str, InputError]]:
    """The valid subagents, and the error for each invalid one, by name."""
    profiles, errors = {}, {}
    for path in sorted([*folder.glob("*.md"), *folder.glob("*/*.md")]):
        name = path.stem
        try:
            text = load.read_text(path)
            header = FRONT_MATTER.match(text)
            if header and "description" in (keys := _keys(header[1])):
                name = str(keys.pop("name", name))
                profiles[name] = _subagent(name, keys, text[header.end() :], path)
        except InputError as error:
            errors[name] = error
    return profiles, errors


def _subagent(name: str, keys: dict[str, Any], body: str, path: Path) -> Profile:
    known = asdict(schema.convert(keys, _SubagentHeader, path))
    known["description"] = " ".join(known["description"].split())
    records.check_name(name, "a profile")
    not_applied = tuple(key for key in keys if key not in (*known, *_ONLY_FOR_DISPLAY))
    if known["model"] in ("inherit", ""):
        known["model"] = None
    settings.check_model(known["model"], f"{path}: 'model'", "invalid_file")
    if known["model"]:
        known["model_runtime"] = known["runtime"] or "claude-code"
    return Profile(name, instructions=body.strip(), not_applied=not_applied, **known)


def _keys(front_matter: str) -> dict[str, Any]:
    """Each key is read alone, since Claude Code accepts a description that is not valid YAML."""
    keys: dict[str, Any] = {}
    for key, value in re.findall(_KEY_AND_VALUE, front_matter):
        keys[key] = value.strip()
        with suppress(InputError):
            parsed = load.parse(f"{key}: {value}", ".yaml", key).get(key, "")
            if key not in ("name", "description") or isinstance(parsed, str):
                keys[key] = parsed
    return keys
