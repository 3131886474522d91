"""What an agent can do with a remote. Each question is asked for real, as the agent, and alone."""

import tempfile
from dataclasses import replace
from pathlib import Path

from agenthome.errors import InputError, nearest
from agenthome.git import gitconfig, refs
from agenthome.git.runner import git
from agenthome.process import as_agent, logged_run
from agenthome.results import Access, AccessCheck
from agenthome.state import identity, secrets
from agenthome.state.context import Context
from agenthome.util import files
from agenthome.workspace import start_checks

# With no terminal and no askpass program, neither git nor ssh can ask for anything.
_NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
}
_CONNECTION = ("credential.", "http.", "url.", "protocol.", "ssh.", "core.sshcommand")

# Into an empty repo, so that data must really travel. The settings come from a private file.
_FETCH = """
repo=$(mktemp -d) || exit
trap 'rm -rf "$repo"' EXIT
git init --quiet --bare --template= --object-format="$2" "$repo" || exit
settings=$1
fetch() {
    git -C "$repo" -c include.path="$settings" \\
        fetch -q --no-tags --depth=1 --filter=tree:0 probe "$1"
}
fetch HEAD 2>/dev/null || fetch 'refs/heads/*:refs/heads/*' # A remote's HEAD may name no branch.
"""


def check(context: Context, name: str, remote: str | None, timeout: float) -> Access:
    record = start_checks.load_startable(context, name)
    if not timeout > 0:
        raise InputError("usage", f"{timeout} is not a timeout", "Give more than 0 seconds.")
    remote = _remote(context, remote)

    def ask(name: str, success: str, *argv: str) -> AccessCheck:
        command = as_agent.as_agent(context, record, argv, f"access-{files.token()}")
        command = replace(command, env=command.env | _NO_PROMPTS)
        outcome = logged_run.run(command, timeout, secrets.current_and_former(record.home))
        if outcome.ok:
            author = "".join(outcome.tail[-1:]).rpartition(">")[0] + ">"
            return AccessCheck(name, "ok", success.replace("{author}", author, 1))
        return AccessCheck(name, "failed", _why(outcome))

    branch = refs.HEADS + context.checkout(record).branch
    whose = f"its own token for {record.token_origin}" if record.token_origin else "no token"
    # Forced, so that a branch which has diverged is not mistaken for a lack of permission.
    push = ("git", "push", "--dry-run", "--no-verify", "-f", "--", remote, f"{branch}:{branch}")
    with tempfile.NamedTemporaryFile(dir=record.home / identity.FOLDER) as settings:
        settings.write(files.as_bytes(_connection_settings(record.worktree, remote)))
        settings.flush()
        hashing = git(record.worktree, "rev-parse", "--show-object-format").text
        fetch = ("sh", "-c", _FETCH, "sh", settings.name, hashing)
        checks = (
            ask("identity", f"{{author}}, with {whose}", "git", "var", "GIT_AUTHOR_IDENT"),
            ask("read", "listed the remote's refs", "git", "ls-remote", "--", remote, "HEAD"),
            ask("transport", "fetched into an empty repo", *fetch),
            ask("push", f"a dry run of pushing {record.branch} was accepted", *push),
            AccessCheck("pull_request", "untested", "only opening one would prove it"),
        )
    return Access(record.name, remote, checks)


def _remote(context: Context, given: str | None) -> str:
    known = git(context.repo, "remote").lines
    name = given or refs.default_remote(context.repo)
    if name in known:
        return name
    hint = nearest(name or "", known, "Add one with `git remote add`.")
    raise InputError("unknown_remote", f"this repo has no remote '{name or 'origin'}'", hint)


def _connection_settings(worktree: Path, remote: str) -> str:
    """The worktree's own settings for reaching a remote, for use in another repo."""
    url = git(worktree, "remote", "get-url", "--", remote).text
    url = str(worktree / url) if url.startswith(".") else url
    found = gitconfig.entries(worktree, "--local", "--includes")
    rows = [(key, value) for key, value in found if key.startswith(_CONNECTION)]
    return gitconfig.text([*rows, ("remote.probe.url", url)])


def _why(outcome: logged_run.Outcome) -> str:
    said = [line for line in outcome.tail if line.startswith(("fatal:", "error:", "remote:"))]
    return " ".join(said[:2]) if said and outcome.status is not None else outcome.summary
