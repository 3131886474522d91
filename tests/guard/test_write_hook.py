import json
import sys

import pytest
from helpers import (
    git,
    run,
    write,
    write_hook,
)

pytestmark = pytest.mark.git_facing


def test_the_write_hook(leased, team, repo, ana, tmp_path):
    cora = team.add("cora", "coordinator")
    (ana.worktree / "src/out").symlink_to(repo)
    allowed = [
        "worktree/src/new/a.py",
        "reports/a.md",
        "NOTES.md",
        "worktree/a.log",
        tmp_path / "x",
    ]
    blocked = [
        "worktree/README.md",
        "worktree/.env",
        "worktree/src/../docs/a",
        "worktree/src/out/a",
    ]
    blocked += [repo / "src/app.py", cora.home / "x", ".claude/settings.json", "worktree/.git"]
    for path in allowed:
        done = write_hook(ana, path)
        assert (done.returncode, done.stdout, done.stderr) == (0, "", ""), path
    for path in blocked:
        done = write_hook(ana, path)
        assert done.returncode == 2 and "ana may not write" in done.stderr, path
    assert write_hook(ana, "worktree/a.ipynb", "notebook_path").returncode == 2
    paths = ("work-main/docs/a.md", "work-main/.git/config", ana.worktree / "src/a")
    assert [write_hook(cora, path).returncode for path in paths] == [0, 2, 2]


def test_the_write_hook_fails_closed(repo, ana):
    assert write_hook(ana, "worktree/a").returncode == 0
    assert write_hook(ana, "", input="not json").returncode == 2
    git(repo, "branch", "-m", "renamed")
    assert write_hook(ana, "worktree/a").returncode == 2
    write(repo, {".git/agenthome/python": "/gone\n"})
    assert write_hook(ana, "reports/a").returncode == 2


def test_the_write_hook_imports_nothing_heavy(leased, ana):
    call = json.dumps({"tool_input": {"file_path": str(ana.worktree / "src/a")}})
    argv = (sys.executable, "-X", "importtime", "-m", "agenthome.guard.write_hook", ana.home)
    rows = run(ana.home, *argv, input=call).stderr.splitlines()
    imported = {row.split("|")[-1].strip() for row in rows}
    assert "agenthome.guard.lease.rules" in imported and not imported & {"typer", "git"}


@pytest.mark.parametrize(
    ("lines", "status"),
    [
        (["*** Add File: src/new.py", "+*** Add File: docs/quoted.md"], 0),
        (["*** Update File: src/app.py", "*** Delete File: docs/guide.md"], 2),
        (["*** Update File: src/app.py", "*** Move to: docs/app.py"], 2),
        (["*** Add File: ../.codex/rules/mine.rules"], 2),
        ([], 2),
    ],
)
def test_every_file_in_a_patch_is_checked(team, lines, status):
    ana = team.add("ana", allow=["src/"])
    patch = "\n".join(["*** Begin Patch", *lines, "*** End Patch"])
    call = {"cwd": str(ana.worktree), "tool_input": {"command": patch}}
    assert write_hook(ana, "", input=json.dumps(call)).returncode == status
