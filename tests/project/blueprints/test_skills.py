import pytest
from helpers import (
    said,
    write,
)

from agenthome.project.blueprints import lookup, skills

pytestmark = pytest.mark.git_facing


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
def test_a_skill_that_runtimes_would_skip_is_named(team, events, file, text, words):
    write(team.new_blueprint("mine") / "profiles/developer/skills", {file: text})
    team.blueprint("mine")
    team.add("ana", blueprint="mine")
    warnings = said(events, "warning").splitlines()
    assert [words in warning for warning in warnings] == ([True, True] if words else [])


def test_the_built_in_skills_are_valid():
    assert list(skills.warnings(lookup.load(lookup.builtin() / "team"))) == []
