"""docs/guides/pull-requests.md, on a real Gitea whose main cannot be pushed."""

from pathlib import Path

import pytest
from helpers import git, homes_of, need, script, write
from manual import reading

pytestmark = pytest.mark.slow

# It adds a line at each start: one for the task, and one for the fix.
AGENT = """
cd "$AGENTHOME_WORKTREE"
if grep -q 'the linter failed' ../TASK.md; then echo fix; else echo work; fi >> log.txt
git add log.txt && git commit -qm "Log" && agenthome task done
exec cat
"""


def test_work_is_submitted_fixed_and_merged(gitea, project, team, repo, tmp_path):
    need("tmux", "make")
    project.change_main(tmp_path / "teammate", {"Makefile": "test:\n\tgrep -q work log.txt\n"})
    git(repo, "pull", "-q")
    agent = script(tmp_path / "agent", AGENT)
    own_settings = f"runtime = 'scripted'\nruntimes.scripted.command = ['{agent}']"
    write(Path.home(), {".config/agenthome/agenthome.toml": own_settings})
    messages = homes_of(repo) / "ana/messages"

    with reading("docs/guides/pull-requests.md", repo) as page:
        page.follow(until="agenthome pull")
        by_hand = {"title": "Set up", "head": "set-up-agenthome", "base": "main"}
        project.api("POST", "pulls", by_hand)
        project.merge(1)
        page.follow(until="agenthome secret set")
        # The prompt's last space is printed once the terminal has dropped what was typed ahead.
        page.run("agenthome secret set", keys={"Value: ": gitea.tokens["dev"] + "\n"})
        page.run("agenthome task wait")
        assert "(tested)" in page.run("agenthome submit")
        assert project.pull(3)["title"] == "Log each retry"

        project.status(project.pull(3)["head"]["sha"], "failure", "the linter failed")
        team.down()
        page.follow(until="agenthome submit")
        assert "Log the delay too" in "".join(path.read_text() for path in messages.iterdir())
        page.run("agenthome submit")
        project.merge(3)
        team.down()
        page.follow()
    assert (repo / "log.txt").read_text() == "work\nfix\n"
    assert team.agents() == []
