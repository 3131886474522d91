"""A project in which real runtimes talk to the scripted model, and can reach nothing else."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from helpers import NPM_PROGRAMS, cli_json, eventually, make_repo, process, run, write

from agenthome import Team

RUNTIMES = ("claude-code", "codex", "gemini", "opencode", "pi")
PORT = 8099
URL = f"http://127.0.0.1:{PORT}"
KEY = "made-up"
SLOW_MACHINE_SECONDS = 90

DELIVER = (
    "[[write src/out.txt]] [[run git add src/out.txt]] [[run git commit -m Out]] "
    "[[run agenthome task done --note finished]]"
)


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
    # Codex's sandbox makes and removes mount points in each folder that it may write. In /tmp,
    # those of two tests would get in each other's way.
    codex = f"""
        sandbox_workspace_write.exclude_slash_tmp = true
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
        self.folder, self._model = folder, model
        self.user = Path(os.environ["HOME"])
        self.repo = make_repo(folder / "project")
        self.team = Team.open(self.repo)
        write_user_config(self.user, self.repo)

    def inside(self, *argv, **options):
        kept = {name: os.environ[name] for name in ("HOME", "SHELL", "TMUX_TMPDIR")}
        env = kept | dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"), KEY)
        env |= {"ANTHROPIC_BASE_URL": URL, "GOOGLE_GEMINI_BASE_URL": URL, "PI_OFFLINE": "1"}
        env |= {"PATH": f"{NPM_PROGRAMS}{os.pathsep}{os.environ['PATH']}", "LANG": "C.UTF-8"}
        return run(self.repo, "nsenter", "-t", self._model.pid, "-n", *argv, env=env, **options)

    def cli(self, *args, **options):
        return self.inside(sys.executable, "-m", "agenthome", *args, **options)

    def start(self, runtime, goal=None, *flags, name="ana", profile="developer", **task):
        agent = self.team.add(name, profile, runtime=runtime)
        if goal:
            self.team.assign(name, goal, **task)
        self.cli("team", "up", name, *flags, status=None if "--headless" in flags else 0)
        return agent

    def agent(self, name="ana"):
        return next(agent for agent in self.team.agents() if agent.name == name)

    def until(self, test, name="ana"):
        try:
            return eventually(test, SLOW_MACHINE_SECONDS)
        except AssertionError:
            raise AssertionError(f"{self.agent(name)}\n{self.team.logs(name)}") from None

    def until_agent(self, name="ana", **expected):
        def matching():
            time.sleep(0.2)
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
        texts = (file.read_text() for file in sorted(self.folder.glob("requests/*.json")))
        return ["\n".join(_strings(json.loads(text))) for text in texts if text]

    def turns(self):
        """The requests that carry the conversation. Runtimes also ask for titles."""
        return [r for r in self.requests() if "# Your workplace" in r and "task title" not in r]

    def last_turn(self):
        return self.turns()[-1]

    def heard(self, text):
        return any(text in request for request in self.requests())

    def press(self, *keys, name="ana"):
        run(self.repo, "tmux", "send-keys", "-t", self.team.attach_command(name)[-1], *keys)

    def _command_in_note(self, runtime):
        """The command that `team up` says will turn on a runtime's hooks."""
        self.team.add("approver", runtime=runtime)
        note = self.cli("team", "up", "approver").stderr
        self.team.down(["approver"])
        return re.search("run `(.*?)`", note)[1]

    def install_gemini_hooks(self):
        self.inside("sh", "-c", self._command_in_note("gemini") + " --consent", input="y\n")
        self.team.retire("approver")

    def approve_codex_hooks(self):
        self.inside("tmux", "new-session", "-d", "-s", "approval", self._command_in_note("codex"))

        def screen():
            return run(self.repo, "tmux", "capture-pane", "-p", "-t", "approval").stdout

        eventually(lambda: "Trust all" in screen(), SLOW_MACHINE_SECONDS)
        time.sleep(1)  # Codex drops the keys that come just after a dialog opens.
        run(self.repo, "tmux", "send-keys", "-t", "approval", "2", "Enter")
        eventually(lambda: "trusted_hash" in (self.user / ".codex/config.toml").read_text())
        run(self.repo, "tmux", "kill-session", "-t", "approval")
        self.team.retire("approver")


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
