"""Finding blueprints: in the project, then the user's config folder, then the built-in set."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from agenthome.errors import InputError, did_you_mean
from agenthome.project import locate
from agenthome.project.agent import Agent
from agenthome.project.blueprints import formats
from agenthome.project.config import settings
from agenthome.project.context import Context
from agenthome.project.store.stored import Stored
from agenthome.results.blueprints import Blueprint, Listing, Profile
from agenthome.util import trash

DEFAULT = "team"
PROJECT = "agents/blueprints"
_SENT = Stored("profile.json", Profile, "Run `agenthome team refresh`.")


def find(context: Context, reference: str) -> Blueprint:
    """Find a blueprint by its name or its folder's name, or else treat `reference` as a path."""
    is_path = "/" in reference or reference in (".", "..")
    if not is_path:
        for parent in _search_folders(context).values():
            if blueprint := _find_in(parent, reference):
                return blueprint
    folder = locate.real_path(reference, context.place.start)
    if is_path or folder.is_dir():
        return formats.read(folder)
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
    for parent in (context.root, Path.home()):
        folder = locate.real_path(parent / formats.SUBAGENTS)
        profiles, errors = formats.subagents(folder)
        if profile_id in profiles:
            return folder
        if profile_id in errors:
            raise errors[profile_id]
    return None


def profile(context: Context, blueprint: Blueprint, profile_id: str) -> Profile:
    if profile_id in blueprint.profiles:
        return blueprint.profiles[profile_id]
    known = [*blueprint.profiles, *formats.subagents(context.root / formats.SUBAGENTS)[0]]
    hint = did_you_mean(profile_id, known, f"Use one of: {', '.join(dict.fromkeys(known))}.")
    if other := next((item for item in listings(context) if profile_id in item.profiles), None):
        hint = f"The blueprint '{other.name}' has it: use NAME@{other.name}/{profile_id}."
    message = f"the blueprint '{blueprint.name}' has no profile '{profile_id}'"
    raise InputError("unknown_profile", message, hint)


def profile_of(agent: Agent) -> Profile:
    """An agent's profile as it is now. A host has no blueprints, and uses what the lead sent."""
    if sent := _SENT.load(agent.state_folder):
        return with_paths_on_host(agent, sent)
    return profile(agent.context, find(agent.context, agent.record.blueprint), agent.record.profile)


def with_paths_on_host(agent: Agent, sent: Profile) -> Profile:
    state = agent.state_folder
    return replace(sent, files={name: state / path for name, path in sent.files.items()})


def save_sent_profile(agent: Agent, sent: Profile) -> None:
    """The paths of its files are relative to the agent's state folder."""
    state, in_use = agent.state_folder, {path.parts[0] for path in sent.files.values()}
    _SENT.save(state, sent)
    for folder in state.glob("profile-*"):
        if folder.name not in in_use:
            trash.discard(agent.store, folder)


def listings(context: Context) -> list[Listing]:
    result = []
    for source, parent in _search_folders(context).items():
        for folder in _folders(parent):
            try:
                blueprint = formats.read(folder.resolve())
                result.append(Listing(blueprint.name, source, folder, tuple(blueprint.profiles)))
            except InputError as error:
                result.append(Listing(folder.name, source, folder, problem=error.message))
    return result


def builtin() -> Path:
    packaged = Path(__file__).with_name("builtin")
    return packaged if packaged.is_dir() else Path(__file__).parents[3] / "blueprints"


def _search_folders(context: Context) -> dict[str, Path]:
    user = settings.user_folder() / "blueprints"
    return {"project": context.root / PROJECT, "user": user, "built-in": builtin()}


def _folders(parent: Path) -> list[Path]:
    return sorted(path for path in parent.glob("[!.]*") if path.is_dir())


def _find_in(parent: Path, name: str) -> Blueprint | None:
    folders = _folders(parent)
    if parent / name in folders:
        return formats.read((parent / name).resolve())
    for folder in folders:
        with suppress(InputError):  # A broken blueprint must not hide the others.
            if (blueprint := formats.read(folder.resolve())).name == name:
                return blueprint
    return None
