"""agenthome's own blueprint format: `blueprint.toml`, and a `profile.toml` for each profile."""

import msgspec

from agenthome.project.blueprints.file_list import Tree
from agenthome.project.config import load, schema
from agenthome.results.project import Blueprint, Profile

FILE = "blueprint.toml"


class _BlueprintFile(schema.Table, frozen=True):
    name: str
    description: str = ""
    roster: dict[str, int] = msgspec.field(default_factory=dict)


class _ProfileFile(schema.Table, frozen=True):
    tracks_main: bool
    description: str = ""
    runtime: str | None = None
    sandbox: bool = False
    allowed_write: tuple[str, ...] | None = None


def read(tree: Tree) -> Blueprint:
    path = tree.root / FILE
    file = schema.convert(load.read(path), _BlueprintFile, path)
    ids = sorted({name.split("/")[0] for name in tree.files_under("profiles", "") if "/" in name})
    profiles = {profile_id: _profile(tree, profile_id) for profile_id in ids}
    return Blueprint(file.name, file.description, tree.root, file.roster, profiles)


def _profile(tree: Tree, profile_id: str) -> Profile:
    folder = f"profiles/{profile_id}"
    path = tree.root / folder / "profile.toml"
    file = schema.convert(load.read(path), _ProfileFile, path)
    skills = tree.files_under(f"{folder}/skills", ".agents/skills/")
    artifacts = tree.files_under(f"{folder}/artifacts", "artifacts/")
    return Profile(
        id=profile_id,
        description=file.description,
        tracks_main=file.tracks_main,
        instructions=load.read_text(tree.root / folder / "instructions.md"),
        runtime=file.runtime,
        sandbox=file.sandbox,
        allowed_write=file.allowed_write,
        files=skills | artifacts,
    )
