"""The README's transcripts, and the guides to a first task and to a first night, as written."""

import json
import os
import shlex

import pytest
import scripted_claude
from helpers import cli, eventually, git, listed, make_repo, need, run, script, write
from manual import blocks, reading, text_of

from agenthome import Team

OVERNIGHT = "docs/guides/overnight.md"
YES = {"[y/N]: ": "y\n"}
DETACH = "\x02d"
SHOP = {
    "package.json": json.dumps({"name": "shop", "scripts": {"test": "node --test"}}),
    "package-lock.json": json.dumps({"name": "shop", "lockfileVersion": 3, "packages": {"": {}}}),
    ".npmrc": "offline=true\naudit=false\nupdate-notifier=false\n",
    ".gitignore": "node_modules/\n",
    "src/order.js": "exports.size = 0\n",
    "test/order.test.js": "require('../src/order.js')\n",
}
# What the model does about each goal on those pages. In a window it stops half-way, with its work
# not committed, for as long as the file `hold` exists. Then it takes messages at Claude's prompt.
MODEL = r"""
hook=$AGENTHOME_HOME/.agenthome/runtime/hook
report() { printf '{"hook_event_name": "%s"}' $1 | "$hook" report; }
add() { echo "exports.$1 = 1" > src/$1.js; echo "require('../src/$1.js')" > test/$1.test.js; }
deliver() { { git add .; git commit -qm "Add $1"; agenthome task done; } >&2; }
cd "$AGENTHOME_WORKTREE"
case $AGENTHOME_NAME in
log-each-retry)
    report UserPromptSubmit; add retry
    while [ -e "$LOG/hold" ]; do sleep 0.1; done
    deliver retry
    while printf '\n\342\235\257 '; report Stop; read -r message; do
        report UserPromptSubmit
    done ;;
run-tax-*)
    if [ $starts = 1 ]; then agenthome task block --reason "Which rate applies to books?" >&2
    else add tax; deliver tax; fi ;;
run-*) task=${AGENTHOME_NAME#run-}; add ${task%-*}; deliver ${task%-*} ;;
esac
result
"""


@pytest.fixture
def log(tmp_path, monkeypatch):
    need("tmux", "node", "npm")
    log = scripted_claude.install(tmp_path, monkeypatch)
    with (tmp_path / "bin/claude").open("a") as claude:
        claude.write(MODEL)
    return log


@pytest.fixture
def shop(tmp_path, log):
    make_repo(tmp_path / "upstream", files=SHOP)
    run(tmp_path, "git", "clone", "-q", "--bare", "upstream", "shop.git")
    run(tmp_path, "git", "clone", "-q", "shop.git")
    return tmp_path / "shop"


def wait_for_work(shop):
    team = Team.open(shop)
    eventually((team.path("log-each-retry") / "test/retry.test.js").exists)
    eventually(lambda: listed(team, "log-each-retry").activity == "working")


def test_the_readme(shop, log):
    cli(shop, "init", "--detect", "--trust")
    write(shop, {"backlog.toml": blocks(OVERNIGHT, "toml")[0]})
    with reading("README.md", shop) as page:
        for install in ("pipx install .", "pipx install git+", "python3 -m venv"):
            page.take(install)  # test_install.py runs these.
        assert f"\n{page.take('tests/run').text} " in text_of(".ci/run")

        (log / "hold").touch()
        page.run("agenthome new")
        wait_for_work(shop)
        page.run("agenthome status")
        (log / "hold").unlink()
        page.follow(until="agenthome run")
        page.run("agenthome run", fails=True)
        page.run("agenthome dashboard", keys={"run-tax-1": "q"})


def test_the_first_task(shop, log, tmp_path, monkeypatch):
    monkeypatch.setenv("EDITOR", str(script(tmp_path / "editor", 'echo "editing $1"')))
    retry = tmp_path / "shop-agents/log-each-retry/worktree/src/retry.js"
    with reading("docs/guides/first-task.md", tmp_path, {"path/to/shop": shop}) as page:
        page.take("pipx install")  # test_install.py runs it.
        page.follow(until="agenthome new")
        (log / "hold").touch()
        page.run("agenthome new", keys=YES)
        wait_for_work(shop)
        page.follow(until="agenthome attach")
        page.run("agenthome attach", keys={"Working.": DETACH})
        page.run("agenthome send")
        assert "+exports.retry" in page.run("agenthome diff")
        assert "editing" in page.run("agenthome open")

        cli(shop, "exec", "log-each-retry", "--", "git", "clean", "-fq")
        assert not retry.exists()
        page.run("agenthome rewind")
        assert retry.exists()

        (log / "hold").unlink()
        page.follow(until="agenthome team retire")
        assert git(tmp_path / "shop.git", "show", "main:src/retry.js", "main:agenthome.toml")

        page.run("agenthome revert")
        assert not (shop / "src/retry.js").exists()
        page.run("agenthome team restore")
        assert retry.exists()
        page.run("agenthome team retire")
        page.run("agenthome uninstall", keys=YES)
        assert not (tmp_path / "shop-agents").exists()


@pytest.mark.slow
def test_the_night(shop, tmp_path):
    write(shop, {"backlog.toml": blocks(OVERNIGHT, "toml")[0]})
    with reading(OVERNIGHT, shop) as page:
        page.run("agenthome init")
        page.run("agenthome trust", keys=YES)
        page.follow(until="tmux")

        write(tmp_path / "user", {".profile": f"PATH={shlex.quote(os.environ['PATH'])}"})
        night = page.take("agenthome run --workers 4").text
        page.run("tmux", keys={"[night]": f"{night}; touch ../morning\n", "catalog:": DETACH})
        eventually((tmp_path / "morning").exists, 300)
        page.follow(until="agenthome task retry")
        assert "Landed: tax" in page.run(night)
        page.run("git log")
        page.run("git push")
        assert git(tmp_path / "shop.git", "show", "main:src/tax.js")

        # The table's other rows are about a task that has ended in another way.
        page.replace["tax"] = "search"
        cli(shop, "task", "add", "--id", "search", "--goal", "Add a search", "--check", "false")
        assert "abandoned" in cli(shop, "run", "--attempts", "1", status=1).stdout
        page.follow()
        assert {task.id: task.state for task in Team.open(shop).tasks()}["search"] == "closed"
