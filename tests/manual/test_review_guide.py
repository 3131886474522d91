"""docs/guides/review.md, with scripts in place of the author and the reviewer."""

from helpers import configure, deliver, git, need, script, write
from manual import blocks, reading

GUIDE = "docs/guides/review.md"
AGENT = """
cd "$AGENTHOME_WORKTREE"
if [ "$AGENTHOME_NAME" = rex ]; then
    agenthome review approve ana
elif grep -q 'never gives up' "$AGENTHOME_HOME/TASK.md"; then
    echo 'print("three tries")' > src/net.py
    git commit -qam "Give up" && agenthome task done
fi
exec cat
"""


def test_work_is_rejected_fixed_approved_and_landed(team, repo, tmp_path):
    need("tmux")
    agent = script(tmp_path / "agent", AGENT)
    settings = f"runtime = 'scripted'\nruntimes.scripted.command = ['{agent}']\n"
    configure(repo, settings)
    team.add("ana")
    deliver(team, "ana", {"src/net.py": 'print("endless tries")\n'}, "Retry")
    write(repo, {"agenthome.toml": settings + blocks(GUIDE, "toml")[0]})

    with reading(GUIDE, repo) as page:
        page.follow(until="agenthome diff")
        assert '+print("endless tries")' in page.run("agenthome diff")
        assert page.run("agenthome exec") == "endless tries\n"
        page.follow()
    assert git(repo, "show", "main:src/net.py") == 'print("three tries")'
