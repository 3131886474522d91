import pytest
from helpers import (
    cli,
    sh,
    slow_except,
    write,
)

pytestmark = pytest.mark.git_facing


@pytest.mark.parametrize("form", ["{}a = 1", "[{}a]", "x = {{ {}a = 1 }}"])
@pytest.mark.parametrize("part", slow_except(["a.", '"=" . '], "a."))
def test_a_long_dotted_key_is_refused_within_little_memory(repo, form, part):
    write(repo, {"agenthome.toml": form.format(part * 40_000)})
    done = sh(repo, "ulimit -v 1000000; agenthome team add ana --dry-run", status=2)
    assert "nested more than 32 levels" in done.stderr


def test_dots_in_toml_strings_and_comments_are_no_keys(team, repo):
    dots = "." * 50
    text = f'# {dots}\ndisposable = [\'a{dots}\', "\\"{dots}", """\na{dots}"""]'
    write(repo, {"agenthome.toml": text})
    assert team.add("ana", dry_run=True).state == "ready"


@pytest.mark.parametrize(
    ("goal", "encoding"),
    [("ÅÄÖ", "utf-8"), ("naïve “x” — €", "utf-8"), ("café", "cp1252"), ("秘密の鍵", "utf-16")],
)
def test_short_text_is_not_taken_for_another_encoding(repo, ana, goal, encoding):
    write(repo, {"goal.log": goal.encode(encoding)})
    cli(repo, "task", "assign", "ana", "--goal-file", "goal.log")
    assert f"\n{goal}\n" in (ana.home / "TASK.md").read_text()
