"""Our own form: `blueprint.toml`, and a `profile.toml` for each profile."""

from dataclasses import dataclass, field

from agenthome.blueprint.file_list import Tree
from agenthome.blueprint.model import Blueprint, Profile
from agenthome.config import load, schema

FILE = "blueprint.toml"


@dataclass(frozen=True)
class _BlueprintFile:
    name: str
    description: str = ""
    roster: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class _ProfileFile:
    tracks_main: bool
    description: str = ""
    runtime: str | None = None
    sandbox: bool = False
    allowed_write: tuple[str, ...] | None = None


def read(tree: Tree) -> Blueprint:
    path = tree.root / FILE
    file = schema.build(_BlueprintFile, load.read(path), path)
    ids = sorted({name.split("/")[0] for name in tree.below("profiles", "") if "/" in name})
    profiles = {profile_id: _profile(tree, profile_id) for profile_id in ids}
    return Blueprint(file.name, file.description, tree.root, file.roster, profiles)


def _profile(tree: Tree, profile_id: str) -> Profile:
    folder = f"profiles/{profile_id}"
    path = tree.root / folder / "profile.toml"
    file = schema.build(_ProfileFile, load.read(path), path)
    return Profile(
        id=profile_id,
        description=file.description,
        tracks_main=file.tracks_main,
        instructions=load.read_text(tree.root / folder / "instructions.md"),
        runtime=file.runtime,
        sandbox=file.sandbox,
        allowed_write=file.allowed_write,
        files=tree.below(f"{folder}/skills", ".agents/skills/")
        | tree.below(f"{folder}/artifacts", "artifacts/"),
    )
