"""`agenthome blueprint …`"""

import os
from typing import TYPE_CHECKING, Annotated

import typer

from agenthome.cli.common import Json, begin, group, typed_path
from agenthome.cli.screen import short
from agenthome.config import schema
from agenthome.util.text import count

if TYPE_CHECKING:
    from agenthome.results import Blueprint

app = group("Find, check and start the blueprints that define roles.")

BlueprintName = Annotated[str, typer.Argument(metavar="NAME", help="The blueprint.")]


@app.command("list")
def list_(ctx: typer.Context, as_json: Json = False) -> None:
    """Show the blueprints, in the order in which they are looked for."""
    team, screen = begin(ctx, as_json)
    found = team.blueprints()
    rows = [(item.name, item.source, ", ".join(item.profiles), item.problem) for item in found]
    headings = ("NAME", "SOURCE", "PROFILES", "PROBLEM")
    screen.answer({"blueprints": found}, lambda: screen.table(headings, rows))


@app.command()
def show(ctx: typer.Context, name: BlueprintName, as_json: Json = False) -> None:
    """Show a blueprint's profiles and roster."""
    team, screen = begin(ctx, as_json)
    found = team.blueprint(name)
    rows = [
        (p.id, found.roster.get(p.id, 0), "yes" if p.tracks_main else "no", p.description)
        for p in found.profiles.values()
    ]

    def for_people() -> None:
        screen.lines([f"{found.name}: {found.description}".removesuffix(": "), ""])
        screen.table(("PROFILE", "ROSTER", "TRACKS MAIN", "DESCRIPTION"), rows)

    screen.answer(_data(found), for_people)


@app.command()
def check(
    ctx: typer.Context,
    folder: Annotated[str, typer.Argument(metavar="DIR", help="Its folder, or its name.")],
    as_json: Json = False,
) -> None:
    """Read a blueprint whole, and say what is wrong with it."""
    team, screen = begin(ctx, as_json)
    is_folder = typed_path(ctx, folder).is_dir()
    found = team.blueprint(os.path.join(folder, "") if is_folder else folder)
    sizes = count(len(found.profiles), "profile"), count(sum(found.roster.values()), "agent")
    said = f"{found.name} is valid: {sizes[0]}, and a roster of {sizes[1]}."
    screen.answer(_data(found), lambda: screen.line(said))


@app.command()
def new(ctx: typer.Context, name: BlueprintName, as_json: Json = False) -> None:
    """Start a blueprint in this project, as a copy of the built-in one."""
    team, screen = begin(ctx, as_json)
    path = team.new_blueprint(name)
    said = f"Edit {short(path)}, then run `agenthome team create {name}`."
    screen.answer({"path": path}, lambda: screen.line(said))


def _data(blueprint: "Blueprint") -> dict[str, object]:
    profiles = [
        {**schema.to_json_data(p), "files": sorted(p.files)} for p in blueprint.profiles.values()
    ]
    return {**schema.to_json_data(blueprint), "profiles": profiles}
