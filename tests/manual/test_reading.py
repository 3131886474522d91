"""The tests' own reader of the manual misses no command, and notices a wrong page."""

import pytest
from manual import commands_in, reading


def test_commands_are_found_in_blocks_prose_and_tables():
    text = (
        "Run `git\nstatus`, not `land` or `agenthome.toml`.\n\n| `agenthome gc` |\n\n"
        "1. Then:\n\n   ```sh\n   # why\n   a \\\n     b\n   c\n   ```\n\n"
        "```text\n`git log`\n```\n\n```console\n$ d\nout\n$ e\n```\n"
    )
    assert [(command.text, command.shown) for command in commands_in(text)] == [
        ("git status", None),
        ("agenthome gc", None),
        ("a \\\n  b", None),
        ("c", None),
        ("d", "out\n"),
        ("e", ""),
    ]


def test_a_page_is_followed_from_folder_to_folder_and_on_a_terminal(tmp_path):
    (path := tmp_path / "page.md").write_text(
        "```console\n$ cd FOLDER\n$ pwd\n…/user\n"
        "$ printf 'Sure? '; read a </dev/tty; echo $a$a\nSure? y\nyy\n```\n"
    )
    with reading(path, tmp_path, {"FOLDER": "user"}) as page:
        page.follow(until="printf")
        page.run("printf", keys={"Sure?": "y\n"})


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```console\n$ echo a\nb\n```\n`git gc`", "Shown"),
        ("```sh\nfalse\n```\n`git gc`", "exited with 1"),
        ("`git gc`", "were not run"),
        ("`git version`", "no command is left"),
    ],
)
def test_a_wrong_page_fails(tmp_path, text, complaint):
    (path := tmp_path / "page.md").write_text(text)
    with pytest.raises(AssertionError, match=complaint), reading(path, tmp_path) as page:
        page.follow(until="git gc")
