import pytest
from helpers import said, write

from agenthome.project.blueprints import formats, lookup, skills

BLUEPRINT = {
    "blueprint.toml": 'name = "mine"',
    "profiles/developer/profile.toml": "tracks_main = false",
    "profiles/developer/instructions.md": "",
}


@pytest.mark.parametrize(
    ("file", "text", "words"),
    [
        ("a/skill.md", "", "no SKILL.md"),
        ("a/SKILL.md", "Just words.", "between two `---` lines"),
        ("a/SKILL.md", "---\nname: a\n---\n", "'description' is missing"),
        ("a/SKILL.md", "---\nname: a\ndescription: [\n---\n", "line"),
        ("a/SKILL.md", "---\nname: b\ndescription: d\n---\n", "not its folder's name"),
        ("A_/SKILL.md", "---\nname: A_\ndescription: d\n---\n", "lower-case"),
        ("a/SKILL.md", "\ufeff---\r\nname: a\r\ndescription: d\r\n---\r\n", None),
    ],
)
def test_a_skill_that_runtimes_would_skip_is_named(tmp_path, file, text, words):
    write(tmp_path / "mine", BLUEPRINT | {f"profiles/developer/skills/{file}": text})
    warnings = skills.warnings(formats.read(tmp_path / "mine"))
    assert [words in warning for warning in warnings] == ([True] if words else [])


def test_checking_and_adding_both_warn(team, events):
    write(team.new_blueprint("mine") / "profiles/developer/skills", {"a/skill.md": ""})
    team.blueprint("mine")
    team.add("ana", blueprint="mine")
    assert said(events, "warning").count("no SKILL.md") == 2


def test_the_built_in_skills_are_valid():
    assert list(skills.warnings(formats.read(lookup.builtin() / "team"))) == []
