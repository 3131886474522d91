"""A project in which real runtimes talk to the scripted model, and can reach nothing else."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import scripted_model
from helpers import NPM_PROGRAMS, cli_json, commit, eventually, make_repo, process, run, write

from agenthome import Team
from agenthome.project import locate
from agenthome.project.context import Context
from agenthome.sessions import window

RUNTIMES = ("claude-code", "codex", "gemini", "opencode", "pi")
THAT_ASK = RUNTIMES[:4]
PORT = 8099
URL = f"http://127.0.0.1:{PORT}"
KEY = "made-up"
SLOW_MACHINE_SECONDS = 90

DELIVER = (
    "[[write src/out.txt]] [[run git add src/out.txt]] [[run git commit -m Out]] "
    "[[run agenthome task done --note finished]]"
)


def runs(*commands):
    """Steps for any shell commands."""
    quoted = (json.dumps(command).replace("]]", "]\\u005d") for command in commands)
    return "\n".join(f"[[run {command}]]" for command in quoted)


def write_user_config(home, repo):
    """The files of a user who has used each runtime in the main checkout."""
    quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_AUTOUPDATER": "1"}
    as_json = {
        # The default mode, `auto`, needs Anthropic's server.
        ".claude/settings.json": {"env": quiet, "permissions": {"defaultMode": "default"}},
        ".claude.json": {
            "hasCompletedOnboarding": True,
            "hasSeenAutoDefaultNudge": True,
            "customApiKeyResponses": {"approved": [KEY]},
            "projects": {str(repo): {"hasTrustDialogAccepted": True}},
        },
        ".gemini/settings.json": {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
            "model": {"name": "gemini-2.5-flash"},
        },
        ".gemini/trustedFolders.json": {str(repo): "TRUST_FOLDER"},
        ".config/opencode/opencode.json": {
            "model": "anthropic/claude-sonnet-4-5",
            "autoupdate": False,
            "permission": {"bash": "ask", "edit": "ask"},
            "provider": {"anthropic": {"options": {"baseURL": f"{URL}/v1"}}},
        },
        ".pi/agent/models.json": {"providers": {"anthropic": {"baseUrl": URL}}},
        ".pi/agent/settings.json": {
            "defaultProvider": "anthropic",
            "defaultProjectTrust": "always",
        },
    }
    write(home, {name: json.dumps(data) for name, data in as_json.items()})
    codex = f"""
        model_provider = "scripted"
        check_for_update_on_startup = false
        analytics.enabled = false
        features.daemon_updates = false
        model_providers.scripted = {{name = "s", base_url = "{URL}/v1", env_key = "OPENAI_API_KEY"}}
        projects."{repo}".trust_level = "trusted"
    """
    # opencode tries to install a package before it loads any plugin.
    write(home, {".codex/config.toml": codex, ".npmrc": "offline=true\nfetch-retries=0\n"})


class Lab:
    """Whatever may start a runtime goes through `cli` or `inside`, which enter the namespace."""

    def __init__(self, folder, model):
        self.folder = folder
        self.user = Path(os.environ["HOME"])
        self.repo = make_repo(folder / "project")
        self.team = Team.open(self.repo)
        write_user_config(self.user, self.repo)
        self._notes, self._requests = "", {}
        self.entering = ("nsenter", "-t", model.pid, "-n")
        self._as_user, self.env = (), {}
        self._gate = folder / "gate"
        write(folder, {"wait.sh": f"until [ -e {self._gate} ]; do sleep 0.1; done"})
        self.wait_for_gate = f"sh {folder}/wait.sh"

    def become_ordinary_user(self):
        """From now on, commands have another user id and no capabilities. They own our files."""
        self._as_user = ("unshare", "--map-user=1000", "--map-group=1000")

    def open_gate(self):
        self._gate.touch()

    def inside(self, *argv, **options):
        kept = {name: os.environ[name] for name in ("HOME", "SHELL", "TMUX_TMPDIR")}
        env = kept | dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"), KEY)
        env |= {"ANTHROPIC_BASE_URL": URL, "GOOGLE_GEMINI_BASE_URL": URL, "PI_OFFLINE": "1"}
        env |= {"PATH": f"{NPM_PROGRAMS}{os.pathsep}{os.environ['PATH']}", "LANG": "C.UTF-8"}
        return run(self.repo, *self.entering, *self._as_user, *argv, env=env | self.env, **options)

    def cli(self, *args, **options):
        return self.inside(sys.executable, "-m", "agenthome", *args, **options)

    def start(self, runtime, goal=None, *flags, name="ana", profile="developer", **task):
        agent = self.team.add(name, profile, runtime=runtime)
        if goal:
            self.team.assign(name, goal, **task)
        self.up(name, *flags)
        return agent

    def up(self, *args):
        status = None if "--headless" in args else 0
        self._notes = self.cli("team", "up", *args, status=status).stderr

    def add_with_project_files(self, runtime):
        """Add ana, with instructions, a skill and an MCP server that only its branch has."""
        instructions = "GEMINI.md" if runtime == "gemini" else "AGENTS.md"
        skills = ".claude/skills" if runtime == "claude-code" else ".agents/skills"
        commit(self.repo, {instructions: "The rule on main."})
        ana = self.team.add("ana", runtime=runtime)
        started = [str(self.folder / "mcp-started")]
        on_branch = {
            instructions: "The rule on the branch.",
            f"{skills}/tidy/SKILL.md": "---\nname: tidy\ndescription: Use it.\n---\nText.\n",
            ".mcp.json": json.dumps({"mcpServers": {"a": {"command": "touch", "args": started}}}),
            ".claude/settings.json": json.dumps({"enabledMcpjsonServers": ["a"]}),
            ".codex/config.toml": f"[mcp_servers.a]\ncommand = 'touch'\nargs = {started}\n",
        }
        commit(ana.worktree, on_branch)
        return ana

    def assert_it_has_the_role_and_the_project_files(self, runtime):
        request = self.last_turn()
        assert request.count("You implement one task at a time") == 1
        assert "The rule on the branch." in request and "The rule on main." not in request
        assert "catch-up" in request and "tidy" in request
        assert (self.folder / "mcp-started").exists() == (runtime in ("claude-code", "codex"))

    def handle(self, name="ana"):
        return Context(locate.locate(self.repo)).agent(name)

    def agent(self, name="ana"):
        return next(agent for agent in self.team.agents() if agent.name == name)

    def until(self, test, name="ana", seconds=SLOW_MACHINE_SECONDS):
        try:
            return eventually(lambda: time.sleep(0.2) or test(), seconds)
        except AssertionError:
            raise AssertionError(f"{self.agent(name)}\n{self.team.logs(name)}") from None

    def until_agent(self, name="ana", **expected):
        def matching():
            agent = self.agent(name)
            return all(getattr(agent, key) == value for key, value in expected.items()) and agent

        return self.until(matching, name)

    def send(self, text, name="ana"):
        return cli_json(self.repo, "send", name, text)["status"]

    def deliver(self, text, name="ana"):
        """`send` stops waiting after some seconds, which a busy machine may need more of."""
        if self.send(text, name) == "queued":
            self.until_agent(name, queued_messages=0)

    def requests(self):
        """What the model was sent, with JSON's escapes undone."""
        for file in sorted(self.folder.glob("requests/*.json")):
            if file not in self._requests:
                self._requests[file] = "\n".join(_strings(json.loads(file.read_text())))
        return list(self._requests.values())

    def results(self):
        """What each tool call of the longest conversation gave the model."""
        requests = (json.loads(file.read_text()) for file in self.folder.glob("requests/*.json"))
        histories = (scripted_model.api_of(request).history(request) for request in requests)
        return max(([text for is_prompt, text in h if not is_prompt] for h in histories), key=len)

    def turns(self):
        """The requests that carry the conversation. Runtimes also ask for titles."""
        return [r for r in self.requests() if "# Your workplace" in r and "task title" not in r]

    def last_turn(self):
        return self.turns()[-1]

    def heard(self, text):
        return any(text in request for request in self.requests())

    def press(self, *keys, name="ana"):
        run(self.repo, "tmux", "send-keys", "-t", self.team.attach_command(name)[-1], *keys)

    def runtime_process(self, name="ana"):
        """The runtime itself, below whatever wraps it."""
        outer = psutil.Process(window.session(self.handle(name)).runtime.pid)
        family = (outer, *outer.children(recursive=True))
        return next(member for member in family if "node_modules" in member.cmdline()[0])

    def kill_runtime(self, name="ana"):
        self.runtime_process(name).kill()

    def approve_hooks(self, runtime):
        """Turn on a runtime's hooks, as the last `team up` or the manual says to."""
        if runtime not in ("codex", "gemini"):
            return
        command = f"sh {self.agent().home}/.agenthome/runtime/approve-codex-hooks"
        if runtime == "gemini":
            command = re.search("run `(.*?)`", self._notes)[1]
            self.inside("sh", "-c", f"{command} --consent", input="y\n")
            return
        self.inside("tmux", "new-session", "-d", "-s", "approval", command)

        def screen():
            return run(self.repo, "tmux", "capture-pane", "-p", "-t", "approval").stdout

        eventually(lambda: "Trust all" in screen(), SLOW_MACHINE_SECONDS)
        time.sleep(1)  # Codex drops the keys that come just after a dialog opens.
        run(self.repo, "tmux", "send-keys", "-t", "approval", "2", "Enter")
        eventually(lambda: "trusted_hash" in (self.user / ".codex/config.toml").read_text())
        run(self.repo, "tmux", "kill-session", "-t", "approval")


def _strings(data):
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from _strings(item)


@contextmanager
def opened(folder):
    (folder / "requests").mkdir()
    serve = (
        sys.executable,
        Path(__file__).with_name("scripted_model.py"),
        PORT,
        folder / "requests",
    )
    in_namespace = ("unshare", "-n", "sh", "-c", 'ip link set lo up && exec "$@"', "sh")
    with process(*in_namespace, *serve, stdout=subprocess.PIPE) as model:
        assert model.stdout.readline() == b"listening\n"
        lab = Lab(folder, model)
        try:
            yield lab
        finally:
            lab.team.down()
