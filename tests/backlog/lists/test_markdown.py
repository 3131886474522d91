"""What a Markdown checklist is taken to say."""

import pytest
from helpers import cli, cli_json, raises, said, saved_forms, write

PHASES = """\
---
description: "A shop"
---
# Tasks: A shop

- [P] marks a task that can go with its neighbours

## Phase 1

- [X] T001 Set up
- [ ] T002 [P] Add `app/[id]/page.tsx`, with prices in €
- [ ] T003 [US1] [P] Add a catalog
- [ ] T004 [P] List the catalog (depends on T003)

**Checkpoint**: the base is ready

## Phase 2

- [ ] T005 [P] Add a cart
- [x] T006 Add a button
- [ ] T007 Pay

```sh
- [ ] T008 Only an example
```

<!--
- [ ] T009 Not now
-->
"""

NUMBERED = """\
- [x] 1. Models
  - Keep them small
{indent}- [x] 1.1. Add a user
{indent}- [ ] 1.2 Add an order

{indent}  - It has a total
{indent}  - _Requirements: 2.1, 3.1_

{indent}- [ ]* 1.3 Test the order
- [ ] 2. Add the API
{indent}- [ ]* 2.1 Test the API
- [ ] 3. Release
"""


@pytest.fixture
def read(team, repo):
    def read(text):
        write(repo.parent, {"tasks.md": text})
        return team.import_tasks("../tasks.md", dry_run=True)

    return read


def order(result):
    return {task.id: " ".join(task.after) for task in result.tasks}


def test_phases_and_parallel_tasks(read):
    result = read(PHASES)
    assert order(result) == {
        "T002": "",
        "T003": "",
        "T004": "T002 T003",
        "T005": "T004",
        "T007": "T005",
    }
    assert [task.goal for task in result.tasks[:3]] == [
        f"{title}\n\nThis is one task of: Tasks: A shop > Phase 1"
        for title in (
            "Add `app/[id]/page.tsx`, with prices in €",
            "[US1] Add a catalog",
            "List the catalog (depends on T003)",
        )
    ]
    assert [(item.id, item.reason) for item in result.skipped] == [
        ("T001", "it is ticked"),
        ("T006", "it is ticked"),
    ]
    for saved in saved_forms(PHASES).values():
        assert read(saved) == result


@pytest.mark.parametrize("indent", ["", "  ", "    ", "\t"])
def test_numbers_give_the_nesting(read, indent):
    text = NUMBERED if indent != "    " else NUMBERED.replace("  - Keep", "    - Keep")
    result = read(
        text.replace("  - Keep", "\t- Keep" if indent == "\t" else "  - Keep").format(indent=indent)
    )
    assert order(result) == {"1-2": "", "1-3": "1-2", "2": "1-2", "2-1": "2", "3": "2"}
    assert result.tasks[0].goal == (
        "Add an order\n\n- It has a total\n- _Requirements: 2.1, 3.1_\n\n"
        'This is one task of: Models\n\nBackground, from "Models":\n\n- Keep them small'
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("* [] Add a\n+ [ ] Add b\n- [ ] Add a", "add-a add-b add-a_2"),
        ("- [ ] S3 upload\n- [ ] 2.5 GHz\n- [ ] 3 tabs", "s3-upload 2-5-ghz 3-tabs"),
        ("- [ ] P1 a\n- [ ] P1 b\n- [ ] P2 c\n- [ ] P2 d", "p1-a p1-b p2-c p2-d"),
        (
            "- [ ] **US-1:** a\n- [ ] `US-2` b\n- [ ] **US-3: c**\n- [ ] [US-4] d",
            "US-1 US-2 US-3 US-4",
        ),
        ("1. [ ] a\n  1. [ ] b\n  2. [ ] c\n2. [ ] d", "1-1 1-2 2"),
        ("# A\n- [ ] 1. a\n- [ ] 2. b\n# B\n- [ ] 1. c", "1 2 1_2"),
        ("# A\n\n      - [ ] a\n      - [ ] b", "a b"),
        ("<details>\n<summary>Later</summary>\n- [ ] a\n</details>", "a"),
        ("> - [ ] a\n> - [ ] b", "a b"),
        ("---\n- [ ] a\n\n---\n- [ ] b", "a b"),
        ("- [ ] a\n- [x](url)\n- [-] b\n- [ ] ~~c~~\n  - [ ] d\n- [ ]\n- [ ] e", "a e"),
        ("# Legend\n- [ ] To do\n# Work\n- [ ] 日本語\n- [ ] 한국어", "task task_2"),
    ],
)
def test_other_ways_to_write_a_list(read, text, expected):
    ids = expected.split()
    assert order(read(text)) == dict(zip(ids, ["", *ids], strict=False))


def test_text_that_is_not_indented_belongs_to_an_item_that_stands_alone(read):
    result = read("- [ ] a\nmore\n\n```\nchecks = 1\n```\n\n- [ ] b\n- [ ] c\n\nThe end.")
    assert [task.goal for task in result.tasks] == ["a\n\nmore\n\n```\nchecks = 1\n```", "b", "c"]


def test_a_box_that_is_no_task_gets_a_warning(read, events):
    assert read("## [ ] A heading\n\n- [ ] a\n[ ] b\n\n| [ ] | c |").added == ("a",)
    assert "on line 1, 4, 6" in said(events, "warning")


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        ("# Notes\n\n- a", "invalid_file", "has no checklist"),
        ("".join(f"{'  ' * n}- [ ] a\n" for n in range(40)), "invalid_file", "32 levels"),
        ("- [x] a\n" * 50_001, "too_many_tasks", "50,000 items"),
        ("- [ ] a\n" * 10_001, "too_many_tasks", "10,000"),
        ("# b\n".join(["- [ ] [P] a\n" * 500] * 2), "too_many_tasks", "200,000 dependencies"),
    ],
    ids=["no boxes", "deep", "old", "long", "wide"],
)
def test_a_list_that_cannot_be_taken(read, text, code, words):
    with raises(2, code, words):
        read(text)


def test_a_dry_run_shows_what_was_understood(team, repo):
    write(repo, {"plan.MD": "- [x] 1. Old\n- [ ] 2. Cart\n- [ ] 2.1 Add \x1b[31m\n- [ ] 3. Pay"})
    assert cli(repo, "task", "import", "plan.MD", "--dry-run").stdout.splitlines() == [
        "TASK  AFTER  GOAL",
        "2-1          Add \\x1b[31m",
        "3     2-1    Pay",
        "",
        "Would skip 2 items:",
        "  1 Old: it is ticked",
        "  2 Cart: it is a parent",
        "",
        "Would add 2 tasks: 2-1, 3",
    ]
    assert team.tasks() == [] and not list(repo.glob(".git/agenthome/task-lists*"))
    assert (
        "Skipped 2 items: it is ticked (1); it is" in cli(repo, "task", "import", "plan.MD").stdout
    )
    assert "the list in plan.MD" in team.task("3").goal
    for both_or_neither in ((), ("plan.MD", "--issues", "bug")):
        assert (
            cli_json(repo, "task", "import", *both_or_neither, status=2)["error"]["code"] == "usage"
        )
