"""Finding blueprints: in the project, then the user's config folder, then the built-in set."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from agenthome.errors import InputError, did_you_mean, invalid_file
from agenthome.project import locate
from agenthome.project.agent import Agent
from agenthome.project.blueprints import file_list, toml_format
from agenthome.project.config import settings
from agenthome.project.context import Context
from agenthome.project.store import jsonfile, records
from agenthome.project.store.records import MAX_AGENTS
from agenthome.results.project import Blueprint, Listing, Profile
from agenthome.util import path_patterns, trash

DEFAULT = "team"
PROJECT = "agents/blueprints"
_SENT = "profile.json"


def load(folder: Path) -> Blueprint:
    """Read all of a blueprint, and raise an error if any part is invalid."""
    from agenthome.project.blueprints import aweb_format, subagent_format

    formats = (toml_format, aweb_format)
    reader = next((module for module in formats if (folder / module.FILE).exists()), None)
    if reader is None and (subagents := subagent_format.read(folder)):
        _check(subagents, folder)
        return subagents
    if reader is None:
        hint = "Check the path, or start one with `agenthome blueprint new NAME`."
        raise invalid_file(folder, "has no blueprint.toml or blueprint.yaml", hint)
    blueprint: Blueprint = reader.read(file_list.scan(folder))
    _check(blueprint, folder / reader.FILE)
    return blueprint


def is_path(reference: str) -> bool:
    return "/" in reference or reference in (".", "..")


def find(context: Context, reference: str) -> Blueprint:
    """Find a blueprint by its name or its folder's name, or else treat `reference` as a path."""
    if not is_path(reference):
        for _, parent in _search_folders(context):
            if blueprint := _find_in(parent, reference):
                return blueprint
    folder = locate.real_path(reference, context.place.start)
    if is_path(reference) or folder.is_dir():
        return load(folder)
    known = [listing.name for listing in listings(context)]
    hint = did_you_mean(reference, known, "Run `agenthome blueprint list` to see them.")
    raise InputError("unknown_blueprint", f"there is no blueprint named '{reference}'", hint)


def find_and_check(context: Context, reference: str) -> Blueprint:
    """Find a blueprint, and warn of each skill in it that runtimes would skip."""
    from agenthome.project.blueprints import skills

    blueprint = find(context, reference)
    if not blueprint.path.is_relative_to(builtin().resolve()):  # Tests check the built-in ones.
        for warning in skills.warnings(blueprint):
            context.warn(warning)
    return blueprint


def subagent_folder(context: Context, profile_id: str) -> Path | None:
    """The project's or the user's folder of Claude Code subagents, if one has this profile."""
    from agenthome.project.blueprints import subagent_format

    for parent in (context.root, Path.home()):
        folder = locate.real_path(parent / subagent_format.FOLDER)
        profiles, errors = subagent_format.scan(folder)
        if profile_id in profiles:
            return folder
        if profile_id in errors:
            raise errors[profile_id]
    return None


def profile(context: Context, blueprint: Blueprint, profile_id: str) -> Profile:
    from agenthome.project.blueprints import subagent_format

    if profile_id in blueprint.profiles:
        return blueprint.profiles[profile_id]
    known = [*blueprint.profiles, *subagent_format.scan(context.root / subagent_format.FOLDER)[0]]
    hint = did_you_mean(profile_id, known, f"Use one of: {', '.join(dict.fromkeys(known))}.")
    if other := next((item for item in listings(context) if profile_id in item.profiles), None):
        hint = f"The blueprint '{other.name}' has it: use NAME@{other.name}/{profile_id}."
    message = f"the blueprint '{blueprint.name}' has no profile '{profile_id}'"
    raise InputError("unknown_profile", message, hint)


def profile_of(agent: Agent) -> Profile:
    """An agent's profile as it is now. A host has no blueprints, and uses what the lead sent."""
    state = agent.state_folder
    if sent := jsonfile.load(state / _SENT, Profile, "Run `agenthome team refresh`."):
        return with_paths_on_host(agent, sent)
    return profile(agent.context, find(agent.context, agent.record.blueprint), agent.record.profile)


def with_paths_on_host(agent: Agent, sent: Profile) -> Profile:
    state = agent.state_folder
    return replace(sent, files={name: state / path for name, path in sent.files.items()})


def save_sent_profile(agent: Agent, sent: Profile) -> None:
    """The paths of its files are relative to the agent's state folder."""
    state, in_use = agent.state_folder, {path.parts[0] for path in sent.files.values()}
    jsonfile.save(state / _SENT, sent)
    for folder in (folder for folder in state.glob("profile-*") if folder.name not in in_use):
        trash.discard(agent.store, folder)


def listings(context: Context) -> list[Listing]:
    result = []
    for source, parent in _search_folders(context):
        for folder in _folders(parent):
            try:
                blueprint = load(folder.resolve())
                result.append(Listing(blueprint.name, source, folder, tuple(blueprint.profiles)))
            except InputError as error:
                result.append(Listing(folder.name, source, folder, problem=error.message))
    return result


def builtin() -> Path:
    packaged = Path(__file__).with_name("builtin")
    return packaged if packaged.is_dir() else Path(__file__).parents[3] / "blueprints"


def _search_folders(context: Context) -> Iterator[tuple[str, Path]]:
    yield "project", context.root / PROJECT
    yield "user", settings.user_folder() / "blueprints"
    yield "built-in", builtin()


def _folders(parent: Path) -> list[Path]:
    return sorted(path for path in parent.glob("[!.]*") if path.is_dir())


def _find_in(parent: Path, name: str) -> Blueprint | None:
    folders = _folders(parent)
    if parent / name in folders:
        return load((parent / name).resolve())
    for folder in folders:
        with suppress(InputError):  # A broken blueprint must not hide the others.
            if (blueprint := load(folder.resolve())).name == name:
                return blueprint
    return None


def _check(blueprint: Blueprint, where: Path) -> None:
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
    if sum(blueprint.roster.values()) > MAX_AGENTS:
        raise invalid_file(where, "the roster has more than 1,000 agents")
