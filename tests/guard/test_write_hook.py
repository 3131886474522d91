import json
import sys

import pytest
from helpers import commit, git, run, write, write_hook

from agenthome.guard.write_hook import objection


def blocked(agent, paths, key="file_path"):
    calls = {path: json.dumps({"tool_input": {key: str(path)}}) for path in paths}
    return [path for path, call in calls.items() if objection(agent.home, call)]


def test_which_writes_are_blocked(leased, team, repo, ana, tmp_path):
    cora = team.add("cora", "coordinator")
    (ana.worktree / "src/out").symlink_to(repo)
    fine = ["worktree/src/new/a.py", "reports/a.md", "NOTES.md", "worktree/a.log", tmp_path / "x"]
    bad = ["worktree/README.md", "worktree/.env", "worktree/src/../docs/a", "worktree/src/out/a"]
    bad += [repo / "src/app.py", cora.home / "x", ".claude/settings.json", "worktree/.git"]
    assert blocked(ana, [*fine, *bad]) == bad
    assert blocked(ana, ["worktree/a.ipynb"], "notebook_path")
    bad = ["work-main/.git/config", ana.worktree / "src/a"]
    assert blocked(cora, ["work-main/docs/a.md", *bad]) == bad


def test_it_is_silent_or_blocks_with_a_reason(leased, ana):
    done = write_hook(ana, "worktree/src/a.py")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    done = write_hook(ana, "worktree/README.md")
    assert done.returncode == 2 and "ana may not write" in done.stderr


def test_it_fails_closed(repo, ana):
    assert not blocked(ana, ["worktree/a", "reports/a"])
    assert write_hook(ana, "", input="not json").returncode == 2
    git(repo, "branch", "-m", "renamed")
    assert write_hook(ana, "worktree/a").returncode == 2
    write(repo, {".git/agenthome/python": "/gone\n"})
    assert write_hook(ana, "reports/a").returncode == 2


def test_it_imports_nothing_heavy(leased, ana):
    call = json.dumps({"tool_input": {"file_path": str(ana.worktree / "src/a")}})
    argv = (sys.executable, "-X", "importtime", "-m", "agenthome.guard.write_hook", ana.home)
    rows = run(ana.home, *argv, input=call).stderr.splitlines()
    imported = {row.split("|")[-1].strip() for row in rows}
    assert "agenthome.guard.lease.rules" in imported and not imported & {"typer", "git", "tempfile"}


def test_paths_are_compared_as_the_disk_does(repo, ana):
    commit(repo, {"agent-lease.json": '{"forbidden": ["secrets/"]}'})
    paths = ["worktree/Secrets/key", "worktree/Agent-Lease.json", ".Claude/settings.json"]
    git(repo, "config", "core.ignorecase", "false")
    assert blocked(ana, paths) == []
    git(repo, "config", "core.ignorecase", "true")
    assert blocked(ana, paths) == paths


def test_every_file_in_a_patch_is_checked(team):
    ana = team.add("ana", allow=["src/"])

    def objection_to(*lines):
        patch = "\n".join(["*** Begin Patch", *lines, "*** End Patch"])
        call = {"cwd": str(ana.worktree), "tool_input": {"command": patch}}
        return objection(ana.home, json.dumps(call))

    assert not objection_to("*** Add File: src/new.py", "+*** Add File: docs/quoted.md")
    assert objection_to("*** Update File: src/app.py", "*** Delete File: docs/guide.md")
    assert objection_to("*** Update File: src/app.py", "*** Move to: docs/app.py")
    assert objection_to("*** Add File: ../.codex/rules/mine.rules")
    with pytest.raises(ValueError, match="names no file"):
        objection_to()
