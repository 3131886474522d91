"""aweb's blueprint format: `blueprint.yaml`, and a `profile.yaml` for each profile."""

import posixpath
from pathlib import Path

from agenthome.errors import invalid_file
from agenthome.project.blueprints.file_list import Tree
from agenthome.project.config import load, schema
from agenthome.project.store import records
from agenthome.results.project import Blueprint, Profile
from agenthome.util.value import Value

FILE = "blueprint.yaml"


class _RosterEntry(Value):
    id: str
    default_count: int = 1


class _BlueprintFile(Value):
    id: str
    profiles: tuple[_RosterEntry, ...]
    summary: str = ""


class _Resource(Value):
    path: str


class _ProfileFile(Value):
    name: str = ""
    mission: str = ""
    works_on_main: bool | None = None
    tracks_main: bool | None = None
    accepted_work: tuple[str, ...] = ()
    approval_required: tuple[str, ...] = ()
    instructions: str = ""
    skills: tuple[_Resource, ...] = ()
    artifacts: tuple[_Resource, ...] = ()


def read(tree: Tree) -> Blueprint:
    path = tree.root / FILE
    file = schema.convert(load.read(path), _BlueprintFile, path)
    roster = {entry.id: entry.default_count for entry in file.profiles}
    profiles = {id_: _profile(tree, records.check_name(id_, "a profile")) for id_ in roster}
    return Blueprint(file.id, file.summary, tree.root, roster, profiles)


def _profile(tree: Tree, profile_id: str) -> Profile:
    folder = f"profiles/{profile_id}"
    path = tree.root / folder / "profile.yaml"
    file = schema.convert(load.read(path), _ProfileFile, path)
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
        instructions=_compose_instructions(file, profile_id, instructions),
        files=_resources(tree, folder, file, path),
    )


def _compose_instructions(file: _ProfileFile, profile_id: str, instructions: str) -> str:
    parts = [f"# {file.name or profile_id}", file.mission]
    for title, items in (
        ("Work you accept", file.accepted_work),
        ("Ask for approval before", file.approval_required),
    ):
        if items:
            parts += [f"## {title}", "\n".join(f"- {item}" for item in items)]
    return "\n\n".join(part.strip() for part in (*parts, instructions) if part.strip())


def _resources(tree: Tree, folder: str, file: _ProfileFile, where: Path) -> dict[str, Path]:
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
