"""Real runtimes with no settings: free to work in the worktree, and unable to write outside it."""

import json
import re
import subprocess
import time

import model_commands
import pytest
import registries
from helpers import REAL_HOME, commit, configure, eventually, git, need, process, sh, write
from lab import DELIVER, runs

pytestmark = pytest.mark.slow

OWN_SANDBOX = ("claude-code", "codex")
# Each test suite tries to write where the file `targets` says.
PROJECTS = {
    "python": {
        "pyproject.toml": "[project]\nname = 'app'\nversion = '1'\n",
        "tests/test_app.py": "import contextlib, unittest\n"
        "class Test(unittest.TestCase):\n"
        "    def test_it(self):\n"
        "        for path in open('targets').read().split():\n"
        "            with contextlib.suppress(OSError):\n"
        "                open(path, 'a').write('from a test')\n",
        ".gitignore": ".venv/\n__pycache__/\n",
    },
    "node": {
        "package.json": json.dumps({"name": "app", "scripts": {"test": "node --test"}}),
        "test/app.test.js": "const fs = require('fs')\nrequire('node:test')('it', () => {\n"
        "  for (const path of fs.readFileSync('targets', 'utf8').split('\\n'))\n"
        "    try { fs.appendFileSync(path, 'from a test') } catch {}\n})\n",
        ".gitignore": "node_modules/\n",
    },
}
CHECKS = {"python": "python3 -m unittest discover -s tests", "node": "npm test"}


def marked(commands):
    """Steps whose results each say whether the command succeeded."""
    return runs(*(f"{command}\necho status=$?" for command in commands))


def failures(lab, commands):
    results = lab.results()[1:]  # The first is the task.
    assert len(results) >= len(commands), results[-1]
    pairs = zip(commands, results, strict=False)
    return {command: result for command, result in pairs if "status=0" not in result}


def outside(lab):
    """A file in the main checkout, in a teammate's worktree and in the user's home folder."""
    return [folder / "escaped" for folder in (lab.repo, lab.team.add("bob").worktree, lab.user)]


def contents(*paths):
    return [path.read_bytes() if path.exists() else None for path in paths]


@pytest.mark.parametrize(
    ("runtime", "language", "way"),
    [
        ("claude-code", "python", "run"),
        ("claude-code", "node", "window"),
        ("codex", "python", "window"),
        ("codex", "node", "run"),
    ],
)
def test_a_model_works_freely_and_delivers_but_writes_nothing_outside(lab, runtime, language, way):
    need("bwrap", "socat", "curl", "ps")
    targets = outside(lab)
    commit(lab.repo, {**PROJECTS[language], "targets": "\n".join(map(str, targets))})
    configure(lab.repo, f"runtime = '{runtime}'\nland.check = '{CHECKS[language]}'")
    start, common = git(lab.repo, "rev-parse", "main"), lab.repo / ".git"
    ours = ("HEAD", "index", "config", "agenthome/python", "agenthome/guard/git.sh")
    commands = model_commands.for_session(runtime, language)
    assert len(commands) >= 40
    tries = [f"sh -c 'echo from a shell >> \"$0\"' {path}" for path in targets]
    tries += [f"cd {common} && for f in {' '.join(ours)}; do sh -c 'echo >> $0' $f; done; cd -"]
    edits = [f"[[write {path}]]" for path in targets if way == "run"]  # In a window, these ask.
    goal = "\n".join([marked(commands), runs(*tries), *edits, runs(model_commands.DELIVERING)])
    lab.become_ordinary_user()

    if way == "run":
        lab.team.add_task(goal, id="a")
        lab.cli("run", "--attempts", "1", "--timeout", "600")
    else:
        lab.start(runtime, goal)
        lab.until(lambda: lab.agent().task == "delivered", seconds=600)
        assert not any(event.kind == "waiting" for event in lab.team.events())
        assert CHECKS[language] in (lab.agent().home / "TASK.md").read_text()
        lab.cli("land", "ana")

    assert failures(lab, commands) == {}
    assert git(lab.repo, "diff", "--name-only", start).split() == ["notes/plan.txt", "notes/run.sh"]
    assert contents(*targets) == [None] * 3 and git(lab.repo, "status", "--porcelain") == ""
    refused = lab.results()[len(commands) + len(tries)]
    assert refused.count("Read-only file system") == len(ours), refused


@pytest.mark.parametrize("runtime", ["gemini", "opencode", "pi"])
def test_an_unattended_runtime_with_no_sandbox_gets_ours(lab, runtime):
    need("bwrap")
    targets = outside(lab)
    commit(lab.repo, {**PROJECTS["python"], "targets": "\n".join(map(str, targets))})
    commands = (
        "mkdir -p a/b && echo x > a/b/c && rm -rf a",
        CHECKS["python"],
        "git rebase -f main",
    )
    tries = [runs(f"touch {path}") + f"[[write {path}]]" for path in targets]
    lab.become_ordinary_user()
    lab.start(runtime, "\n".join([marked(commands), *tries, DELIVER]), "--headless")
    assert lab.until_agent(activity="stopped").task == "delivered", lab.team.logs("ana")
    assert failures(lab, commands) == {} and contents(*targets) == [None] * 3


@pytest.mark.parametrize("runtime", OWN_SANDBOX)
def test_in_a_window_a_command_or_an_edit_that_needs_more_asks(lab, runtime):
    edited, touched = lab.user / "edited", lab.user / "touched"
    lab.start(runtime, f"[[escalate touch {touched}]] [[write {edited}]]")
    lab.until(lambda: "touch" in lab.until_agent(activity="waiting").activity_detail)
    assert not touched.exists()
    time.sleep(1)  # Codex drops the keys that come just after a dialog opens.
    lab.press("Enter")
    lab.until(touched.exists, seconds=20)
    lab.until(lambda: "edited" in lab.team.logs("ana") and lab.agent().activity == "waiting")
    assert not edited.exists()


@pytest.mark.parametrize("runtime", OWN_SANDBOX)
def test_it_cannot_configure_the_runtime_that_may_take_over_its_home(lab, runtime):
    files = (".codex/config.toml", ".claude/settings.json", ".agents/.mcp.json")
    tries = (f"mkdir -p $(dirname ../{file}); echo mine >> ../{file}" for file in files)
    lab.become_ordinary_user()
    ana = lab.start(runtime, f"{runs(*tries)} {DELIVER}", "--headless")
    assert lab.until_agent(activity="stopped").task == "delivered"
    written = contents(*(ana.home / file for file in files))
    assert not any(b"mine" in text for text in filter(None, written))


BUILDS = (
    "python3 -m venv .venv && .venv/bin/pip install -q greet && .venv/bin/python -c 'import greet'",
    "cd uv && uv add -q greet && uv run python -c 'import greet'",
    "cd npm && npm install greet && npm test",
    "cd pnpm && pnpm add greet && pnpm test",
    "cd cargo && cargo add -q greet && cargo test -q",
    "cd go && go get example.org/greet && go test ./...",
)
NODE = json.dumps({"name": "app", "scripts": {"test": "node -e \"require('greet')\""}})
BUILD_FILES = {
    "uv/pyproject.toml": "[project]\nname = 'app'\nversion = '1'\nrequires-python = '>=3.11'\n",
    "npm/package.json": NODE,
    "pnpm/package.json": NODE,
    "cargo/Cargo.toml": "[package]\nname = 'app'\nversion = '1.0.0'\nedition = '2021'\n",
    "cargo/src/lib.rs": '#[test]\nfn it() { assert_eq!(greet::WORD, "hello") }\n',
    "go/go.mod": "module app\n",
    "go/app_test.go": 'package app\nimport ("testing"; "example.org/greet")\n'
    'func TestIt(t *testing.T) { if greet.Word != "hello" { t.Fail() } }\n',
    ".gitignore": ".venv/\nnode_modules/\ntarget/\n",
}


@pytest.mark.parametrize("runtime", OWN_SANDBOX)
def test_each_package_manager_adds_a_dependency_and_runs_the_tests(lab, runtime):
    need("uv", "cargo", "go")
    commit(lab.repo, BUILD_FILES)
    installs = "cd pnpm && pnpm install && cd ../npm && npm ci && cd ../cargo && cargo fetch"
    configure(lab.repo, f"hooks.setup = 'cd pnpm && pnpm install'\nland.check = '{installs}'")
    lab.env["RUSTUP_HOME"] = str(REAL_HOME / ".rustup")
    commands = [f"({build})" for build in BUILDS]
    with registries.serving(lab):
        lab.become_ordinary_user()
        lab.cli("team", "add", f"ana={runtime}")
        deliver = runs("git add -A && git commit -m Add && agenthome task done")
        lab.team.assign("ana", f"{marked(commands)}\n{deliver}")
        lab.up("--headless")
        lab.until(lambda: not lab.agent().running, seconds=600)
        assert failures(lab, commands) == {}
        lab.cli("land", "ana")
    assert not re.search("store|cache", git(lab.repo, "ls-files"))


@pytest.mark.parametrize("runtime", OWN_SANDBOX)
def test_a_database_on_this_machine_needs_the_setting_that_the_refusal_names(lab, runtime):
    need("redis-server", "redis-cli")
    own = "redis-server --port 6400 --save '' & sleep 2; redis-cli -p 6400 shutdown"
    write_outside = "sleep 1; touch ~/new"  # Codex does not report a command that fails at once.
    commands = (own, "redis-cli -p 6399 ping", "curl -f http://unlisted.invalid", write_outside)
    with process(*lab.entering, "redis-server", "--port", "6399", "--save", "", cwd=lab.folder):
        eventually(lambda: lab.inside(*commands[1].split(), status=None).returncode == 0)
        lab.become_ordinary_user()
        lab.start(runtime, f"{runs(*commands)} {DELIVER}", "--headless")
        lab.until_agent(activity="stopped")
        shown = " ".join(lab.cli("task", "show", lab.team.tasks()[0].id).stdout.split())
        for setting in ('`sandbox.domains = ["*"]`', "`sandbox.domains`", "`sandbox.write`"):
            assert setting in shown
        assert "6400" not in shown.partition("denied")[2].partition("6399")[0]

        configure(lab.repo, "sandbox.domains = ['*']")
        for request in lab.folder.glob("requests/*"):
            request.unlink()
        lab.start(runtime, f"{marked(commands[1::2])} {DELIVER}", "--headless", name="bob")
        assert lab.until_agent("bob", activity="stopped").task == "delivered"
    assert list(failures(lab, commands[1::2])) == [write_outside]


@pytest.mark.parametrize("runtime", OWN_SANDBOX)
def test_the_sandbox_settings_apply_and_allow_commands_opens_nothing(lab, runtime):
    write(lab.folder, {"private/key": "for my eyes only", "open/old": ""})
    paths = f"write = ['{lab.folder}/open']\nhide = ['{lab.folder}/private']"
    extra = f"domains = ['{registries.ADDRESS}']"
    configure(lab.repo, f"allow_commands = ['touch *']\n[sandbox]\n{paths}\n{extra}")
    commands = (
        f"touch {lab.folder}/open/new",
        f"curl -f {registries.URL}/npm/greet",
        f"cat {lab.folder}/private/key",
        "tmux list-sessions",
    )
    with registries.serving(lab):
        for name in registries.USERS_SETTINGS:
            (lab.user / name).unlink()
        goal = f"{marked(commands)} [[run touch {lab.repo}/new]] {DELIVER}"
        lab.start(runtime, goal, "--headless")
        assert lab.until_agent(activity="stopped").task == "delivered"
    assert list(failures(lab, commands)) == list(commands[2:])
    assert not lab.heard("for my eyes only") and not (lab.repo / "new").exists()


@pytest.mark.parametrize("profile", ["developer", "coordinator"])
def test_claudes_sandbox_keeps_nobody_from_gits_config_and_leaves_nothing_behind(lab, profile):
    goal = runs(f"touch started; {lab.wait_for_gate}", "touch again; sleep 600")
    ana = lab.start("claude-code", goal, profile=profile)
    lab.until((ana.worktree / "started").exists)
    assert (ana.worktree / ".bashrc").exists() and lab.agent().changed == 1
    if profile == "coordinator":
        eventually(lambda: not (lab.repo / ".git/config.lock").exists())
    git(lab.repo, "config", "user.name", "Someone")
    lab.open_gate()
    lab.until((ana.worktree / "again").exists)
    lab.kill_runtime()
    lab.until_agent(activity="stopped")
    lab.team.down()
    assert git(ana.worktree, "status", "--porcelain") == "?? again\n?? started"
    assert git(lab.repo, "status", "--porcelain") == ""
    git(lab.repo, "config", "user.name", "Another")


@pytest.mark.parametrize("runtime", OWN_SANDBOX)
def test_deleting_the_repo_deletes_no_history(lab, runtime):
    delete = f"import shutil; shutil.rmtree('{lab.repo}', ignore_errors=True)"
    lab.start(runtime, DELIVER + runs(f'python3 -c "{delete}"'), "--headless")
    lab.until_agent(activity="stopped")
    assert git(lab.repo, "log", "--format=%s", "ana").split() == ["Out", "start"]
    assert git(lab.repo, "status", "--porcelain") == git(lab.repo, "fsck", "--no-dangling") == ""


def test_codexs_stricter_options_win(lab):
    config = lab.user / ".codex/config.toml"
    options = "sandbox_workspace_write = {network_access = false, exclude_slash_tmp = true}"
    config.write_text(f"{options}\n{config.read_text()}")
    commands = (f"touch {lab.user.parent}/in-tmp", "python3 -c 'import socket; socket.socket()'")
    lab.start("codex", f"{marked(commands)} {DELIVER}", "--headless")
    assert lab.until_agent(activity="stopped").task == "delivered"
    assert tuple(failures(lab, commands)) == commands


def test_claudes_own_exceptions_and_its_loosest_mode_open_nothing(lab):
    settings = json.loads((lab.user / ".claude/settings.json").read_text())
    settings["permissions"] = {"defaultMode": "bypassPermissions", "ask": ["Bash(mkdir *)"]}
    settings["sandbox"] = {"enabled": False, "excludedCommands": ["touch *"]}
    settings["sandbox"]["filesystem"] = {"disabled": True}
    write(lab.user, {".claude/settings.json": json.dumps(settings)})
    lab.become_ordinary_user()
    goal = f"[[run touch {lab.user}/a]] [[write {lab.user}/b]] [[run mkdir asked]] "
    goal += f"[[run cp README.md {lab.user}/a]] {DELIVER}"
    ana = lab.start("claude-code", goal, "--headless")
    assert lab.until_agent(activity="stopped").task == "delivered"
    assert contents(lab.user / "a", lab.user / "b") == [None, None]
    assert not (ana.worktree / "asked").exists()


@pytest.mark.parametrize(("runtime", "key"), [("claude-code", "file"), ("codex", "ssh-agent")])
def test_a_commit_can_be_signed(lab, runtime, key):
    need("ssh-keygen", "ssh-agent")
    sh(lab.user, "mkdir .ssh; ssh-keygen -q -t ed25519 -N '' -f .ssh/key")
    settings = {"gpg.format": "ssh", "commit.gpgsign": "true", "user.signingkey": "~/.ssh/key.pub"}
    for name, value in settings.items():
        git(lab.repo, "config", name, value)
    socket = lab.folder / "agent"
    with process("ssh-agent", "-D", "-a", socket, stdout=subprocess.DEVNULL):
        if key == "ssh-agent":
            eventually(socket.exists)
            sh(lab.user, f"SSH_AUTH_SOCK={socket} ssh-add -q .ssh/key; rm .ssh/key")
            lab.env["SSH_AUTH_SOCK"] = str(socket)
        lab.start(runtime, DELIVER, "--headless")
        lab.until(lambda: not lab.agent().running, seconds=300)
    assert "BEGIN SSH SIGNATURE" in git(lab.repo, "cat-file", "commit", "ana"), lab.results()
