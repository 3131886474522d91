"""`agenthome blueprint …`"""

import os

import agenthome
from agenthome.cli.commands.define import argument, command
from agenthome.cli.formatting import Grid, display_path
from agenthome.cli.invocation import Invocation
from agenthome.util.text import count

_NAME = argument("NAME", "The blueprint's name.")


@command("blueprint list")
def list_(cli: Invocation) -> None:
    """List the available blueprints, in the order that they are searched."""
    found = cli.team.blueprints()
    rows = (
        {
            "NAME": b.name,
            "SOURCE": b.source,
            "PROFILES": ", ".join(b.profiles),
            "PROBLEM": b.problem,
        }
        for b in found
    )
    cli.answer({"blueprints": found}, Grid(rows))


@command("blueprint show")
def show(cli: Invocation, name: str = _NAME) -> None:
    """Show a blueprint's profiles and roster."""
    blueprint = cli.team.blueprint(name)
    rows = (
        {
            "PROFILE": profile.id,
            "ROSTER": str(blueprint.roster.get(profile.id, 0)),
            "TRACKS MAIN": "yes" if profile.tracks_main else "no",
            "DESCRIPTION": profile.description,
        }
        for profile in blueprint.profiles.values()
    )
    title = f"{blueprint.name}: {blueprint.description}".removesuffix(": ")
    cli.answer(_json_data(blueprint), title, "", Grid(rows))


@command("blueprint check")
def check(
    cli: Invocation, folder: str = argument("DIR", "The blueprint's folder or name.")
) -> None:
    """Check a blueprint, and say what is wrong with it."""
    given = cli.path(folder)
    is_folder = any(given.glob("blueprint.*"))
    blueprint = cli.team.blueprint(os.path.join(folder, "") if is_folder else folder)
    if given.is_dir() and not given.samefile(blueprint.path):
        other = display_path(blueprint.path)
        cli.printer.remark(f"warning: {folder}/ has no blueprint.toml, so this checks {other}")
    profiles = count(len(blueprint.profiles), "profile")
    agents = count(sum(blueprint.roster.values()), "agent")
    message = f"{blueprint.name} is valid: {profiles}, and a roster of {agents}."
    cli.answer(_json_data(blueprint), message)


@command("blueprint new")
def new(cli: Invocation, name: str = _NAME) -> None:
    """Create a blueprint in this project, as a copy of the built-in one."""
    path = cli.team.new_blueprint(name)
    message = f"Edit {display_path(path)}, then run `agenthome team create {name}`."
    cli.answer({"path": path}, message)


def _json_data(blueprint: "agenthome.Blueprint") -> dict[str, object]:
    profiles = [{**vars(p), "files": sorted(p.files)} for p in blueprint.profiles.values()]
    return {**vars(blueprint), "profiles": profiles}
