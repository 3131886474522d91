"""`agenthome blueprint …`"""

import os
from typing import TYPE_CHECKING, Annotated

import typer

from agenthome.cli.common import Json, group, open_team, resolve_path
from agenthome.cli.screen import display_path
from agenthome.project.config import schema
from agenthome.results.progress import Event
from agenthome.util.text import count

if TYPE_CHECKING:
    from agenthome.results.project import Blueprint

app = group("Find, check and create the blueprints that define roles.")

BlueprintName = Annotated[str, typer.Argument(metavar="NAME", help="The blueprint's name.")]


@app.command("list")
def list_(ctx: typer.Context, as_json: Json = False) -> None:
    """List the available blueprints, in the order that they are searched."""
    team, screen = open_team(ctx, as_json)
    listings = team.blueprints()
    rows = [(item.name, item.source, ", ".join(item.profiles), item.problem) for item in listings]
    headings = ("NAME", "SOURCE", "PROFILES", "PROBLEM")
    screen.answer({"blueprints": listings}, lambda: screen.table(headings, rows))


@app.command()
def show(ctx: typer.Context, name: BlueprintName, as_json: Json = False) -> None:
    """Show a blueprint's profiles and roster."""
    team, screen = open_team(ctx, as_json)
    blueprint = team.blueprint(name)
    rows = [
        (p.id, blueprint.roster.get(p.id, 0), "yes" if p.tracks_main else "no", p.description)
        for p in blueprint.profiles.values()
    ]

    def for_people() -> None:
        screen.lines([f"{blueprint.name}: {blueprint.description}".removesuffix(": "), ""])
        screen.table(("PROFILE", "ROSTER", "TRACKS MAIN", "DESCRIPTION"), rows)

    screen.answer(_json_data(blueprint), for_people)


@app.command()
def check(
    ctx: typer.Context,
    folder: Annotated[str, typer.Argument(metavar="DIR", help="The blueprint's folder or name.")],
    as_json: Json = False,
) -> None:
    """Check a blueprint, and say what is wrong with it."""
    team, screen = open_team(ctx, as_json)
    given = resolve_path(ctx, folder)
    is_folder = any(given.glob("blueprint.*"))
    blueprint = team.blueprint(os.path.join(folder, "") if is_folder else folder)
    if given.is_dir() and not given.samefile(blueprint.path):
        other = display_path(blueprint.path)
        screen.progress(
            Event("warning", f"{folder}/ has no blueprint.toml, so this checks {other}")
        )
    profiles = count(len(blueprint.profiles), "profile")
    agents = count(sum(blueprint.roster.values()), "agent")
    message = f"{blueprint.name} is valid: {profiles}, and a roster of {agents}."
    screen.answer(_json_data(blueprint), lambda: screen.line(message))


@app.command()
def new(ctx: typer.Context, name: BlueprintName, as_json: Json = False) -> None:
    """Create a blueprint in this project, as a copy of the built-in one."""
    team, screen = open_team(ctx, as_json)
    path = team.new_blueprint(name)
    message = f"Edit {display_path(path)}, then run `agenthome team create {name}`."
    screen.answer({"path": path}, lambda: screen.line(message))


def _json_data(blueprint: "Blueprint") -> dict[str, object]:
    profiles = [
        {**schema.to_json_data(p), "files": sorted(p.files)} for p in blueprint.profiles.values()
    ]
    return {**schema.to_json_data(blueprint), "profiles": profiles}
