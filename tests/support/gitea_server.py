"""A real Gitea on loopback. `boss` owns the repos, and `dev` may push to all but their main."""

import base64
import os
import pwd
import re
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
from helpers import commit, eventually, git, need

PAGE = 10
PASSWORD = uuid.uuid4().hex
CONFIG = """\
RUN_USER = {user}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[api]
MAX_RESPONSE_ITEMS = {page}
; The usual queue is on disk, and is polled only every two seconds.
[queue]
TYPE = channel
[indexer]
ISSUE_INDEXER_TYPE = db
"""


class Gitea:
    def __init__(self, folder):
        account = pwd.getpwnam("nobody") if os.getuid() == 0 else pwd.getpwuid(os.getuid())
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.url, self._child = f"http://127.0.0.1:{port}", None
        (folder / "app.ini").write_text(CONFIG.format(user=account.pw_name, port=port, page=PAGE))
        for path in (folder, folder / "app.ini"):
            os.chown(path, account.pw_uid, -1)
        program = os.path.realpath(shutil.which("gitea"))
        self._argv = [program, "-w", folder, "-c", folder / "app.ini"]
        path = f"{os.path.dirname(program)}:/usr/local/bin:/usr/bin:/bin"
        env = {"HOME": str(folder), "USER": account.pw_name, "PATH": path}
        self._options = {"cwd": folder, "env": env, "user": account.pw_uid}
        self._client = httpx.Client(base_url=f"{self.url}/api/", timeout=60, trust_env=False)
        self._browser = httpx.Client(base_url=self.url, timeout=60, trust_env=False)
        self._run("migrate")
        self.tokens = {name: self._new_user(name) for name in ("boss", "dev")}

    def start(self):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self._child = subprocess.Popen([*self._argv, "web"], **quiet, **self._options)

        def answers():
            with suppress(httpx.TransportError):
                return self._client.get("healthz").is_success

        eventually(answers, 120)

    def stop(self):
        self._client.close()
        self._browser.close()
        self._child.kill()  # Its data is thrown away, and a graceful end takes seconds.
        self._child.wait()

    def api(self, method, path, body=None, *, check=True, user="boss"):
        headers = {"Authorization": f"token {self.tokens[user]}"}
        response = self._client.request(method, f"v1/{path}", headers=headers, json=body)
        assert response.is_success or not check, response.text
        return response

    def post_form(self, path, /, **fields):
        """Does as `boss`, in the web pages, what the API cannot do."""
        if not self._browser.cookies:
            login = {"user_name": "boss", "password": PASSWORD}
            self._browser.post("user/login", data=login, follow_redirects=True)
        fields["_csrf"] = self._browser.cookies["_csrf"]
        response = self._browser.post(path, data=fields)
        assert response.is_success, response.text

    def _run(self, *args):
        done = subprocess.run([*self._argv, *args], capture_output=True, text=True, **self._options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def _new_user(self, name):
        """Returns the user's token."""
        user = ("--username", name, "--email", f"{name}@example.invalid", "--password", PASSWORD)
        options = ("--must-change-password=false", "--access-token", "--access-token-scopes=all")
        return re.search("[0-9a-f]{40}", self._run("admin", "user", "create", *user, *options))[0]


class Project:
    """A repo on the Gitea, whose main only `boss` may push. Its methods act as `boss`."""

    def __init__(self, gitea, repo):
        self.gitea, self.repo, name = gitea, repo, uuid.uuid4().hex[:12]
        self.path, self.url = f"repos/boss/{name}", f"{gitea.url}/boss/{name}.git"
        self.name, self.is_forked = name, False
        gitea.api("POST", "user/repos", {"name": name, "default_branch": "main", "private": True})
        self.api("PUT", "collaborators/dev", {"permission": "write"})
        with_token = gitea.url.replace("//", f"//dev:{gitea.tokens['dev']}@")
        (Path.home() / ".git-credentials").write_text(with_token + "\n")
        git(repo, "config", "--global", "credential.helper", "store")
        git(repo, "remote", "add", "origin", self.url)
        git(repo, "push", "-qu", "origin", "main")
        wait_until_filled(gitea, self.path)
        rule = {"rule_name": "main", "enable_status_check": True, "status_check_contexts": ["ci"]}
        pushers = {"enable_push": True, "enable_push_whitelist": True}
        pushers |= {"push_whitelist_usernames": ["boss"]}
        self.api("POST", "branch_protections", rule | pushers)

    def api(self, method, path, body=None, **options):
        return self.gitea.api(method, f"{self.path}/{path}", body, **options)

    def require(self, *contexts, **more_rule_fields):
        """Sets the patterns of the checks that main requires. With none, it requires no check."""
        rule = {"enable_status_check": bool(contexts), "status_check_contexts": contexts}
        self.api("PATCH", "branch_protections/main", rule | more_rule_fields)

    def add_workflow(self, text, name="ci.yml"):
        """Commits it to main, and pulls that into the local repo."""
        body = {"content": base64.b64encode(text.encode()).decode(), "message": "Add a workflow"}
        self.api("POST", f"contents/.gitea/workflows/{name}", body)
        git(self.repo, "pull", "-q", "--ff-only")

    def fork(self):
        """Leaves `dev` only able to read this repo. Returns the URL of dev's fork."""
        self.api("PUT", "collaborators/dev", {"permission": "read"})
        self.is_forked = True
        return self.api("POST", "forks", {}, user="dev").json()["clone_url"]

    def approve_runs(self):
        """Gitea holds back the workflows of a fork's pull request until one has been approved."""
        held = self.api("GET", "actions/runs?status=queued&status=waiting").json()
        for run in held["workflow_runs"]:
            self.gitea.post_form(f"{run['html_url']}/approve")

    def resolve(self, comment_id):
        """Resolves the conversation that this review comment began."""
        path = f"boss/{self.name}/issues/resolve_conversation"
        self.gitea.post_form(path, origin="timeline", action="Resolve", comment_id=comment_id)

    def pulls(self):
        return sorted(self.api("GET", "pulls?state=all").json(), key=lambda pull: pull["number"])

    def pull(self, number):
        return self.api("GET", f"pulls/{number}").json()

    def open_issue(self, title, body="", label=None):
        known = {found["name"]: found["id"] for found in self.api("GET", "labels").json()}
        if label and label not in known:
            made = self.api("POST", "labels", {"name": label, "color": "#00aa00"})
            known[label] = made.json()["id"]
        issue = {"title": title, "body": body, "labels": [known[label]] if label else []}
        return self.api("POST", "issues", issue).json()["number"]

    def is_closed(self, number):
        return self.api("GET", f"issues/{number}").json()["state"] == "closed"

    def branches(self):
        rows = git(self.repo, "ls-remote", "--heads", "origin").splitlines()
        return {row.split("refs/heads/")[1]: row.split()[0] for row in rows}

    def status(self, commit, state, description="", context="ci"):
        body = {"context": context, "state": state, "description": description}
        self.api("POST", f"statuses/{commit}", body)

    def merge(self, number, style="merge"):
        self.status(self.pull(number)["head"]["sha"], "success")
        body = {"Do": style, "delete_branch_after_merge": True}
        # Gitea refuses until it has worked out, in the background, that there is no conflict.
        eventually(
            lambda: self.api("POST", f"pulls/{number}/merge", body, check=False).is_success, 90
        )

    def change_main(self, clone, files):
        url = self.url.replace("//", f"//boss:{self.gitea.tokens['boss']}@")
        no_helper = ("-c", "credential.helper=")  # It would store this token in place of dev's.
        git(self.repo, *no_helper, "clone", "-q", url, clone)
        commit(clone, files, "A teammate's change")
        git(clone, *no_helper, "push", "-q")


def wait_until_filled(gitea, path):
    """Gitea notices a first push in the background. Until then the repo has no pull requests."""
    eventually(lambda: not gitea.api("GET", path).json()["empty"])


@contextmanager
def serving():
    need("gitea")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        gitea = Gitea(Path(folder))
        gitea.start()
        try:
            yield gitea
        finally:
            gitea.stop()
