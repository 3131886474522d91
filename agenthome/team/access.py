"""Testing an agent's access to a remote. Each test runs its own git command, as the agent."""

import tempfile
from dataclasses import replace
from pathlib import Path

from agenthome.agents.workspace import health
from agenthome.errors import AgenthomeError, InputError, did_you_mean
from agenthome.git import gitconfig, objects, refs, upstream
from agenthome.git.runner import git
from agenthome.git.upstream import Upstream
from agenthome.landing.remote.forge import connect, login, transfer
from agenthome.landing.remote.forge.connect import Forge
from agenthome.project import permissions
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.permissions import Permission
from agenthome.project.store import identity, secrets
from agenthome.results.remotes import Access, AccessCheck
from agenthome.sessions.process import as_agent
from agenthome.util import files

_TITLE = "Test of access, to be closed at once [skip ci]"
_TEXT = "`agenthome access --open-pr` opened this to test a token. It changes no file."
_CONNECTION_KEYS = ("credential.", "http.", "url.", "protocol.", "ssh.", "core.sshcommand")

# Fetches into an empty repo, so that data has to be transferred. $1 is a private file with the
# connection settings, and $2 is the repo's object format.
_FETCH_SCRIPT = """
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


def check(
    context: Context, name: str, remote: str | None, timeout: float, *, open_pr: bool
) -> Access:
    agent = health.load_startable(context, name)
    if agent.host:
        message = f"{agent.name} is on {agent.host.name}, from where no remote is used"
        hint = f"Its work is pushed from here. Test that with `agenthome submit {name} --dry-run`."
        raise InputError("on_host", message, hint)
    health.require_ready(agent)
    if not timeout > 0:
        raise InputError("usage", f"{timeout} is not a valid timeout", "Give more than 0 seconds.")
    if open_pr:
        permissions.require(context, Permission.SUBMIT)
    target = _choose_remote(context, remote)
    branches = (agent.checkout.branch, agent.target_branch)
    pushed_to = target if remote else upstream.for_pushes(context.git_config, target, *branches)
    identity_check, *others = _git_checks(agent, target.remote, pushed_to.remote, timeout)
    checks = [_with_owner(agent, target, identity_check, timeout), *others]
    if open_pr:
        checks.append(_pull_request_check(agent, target, pushed_to, timeout))
    else:
        why = "only opening one, with --open-pr, would prove it"
        checks.append(AccessCheck("pull_request", "untested", why))
    return Access(agent.name, target.remote, tuple(checks))


def _git_checks(agent: Agent, remote: str, pushed_to: str, timeout: float) -> list[AccessCheck]:
    def test(name: str, success: str, *argv: str) -> AccessCheck:
        command = as_agent.as_agent(agent, argv, f"access-{files.random_hex()}")
        command = replace(command, env=command.env | login.NO_PROMPTS)
        outcome = as_agent.run(command, timeout, secrets.current_and_former(agent.home))
        if outcome.ok:
            author = "".join(outcome.tail[-1:]).rpartition(">")[0] + ">"
            return AccessCheck(name, "ok", success.replace("{author}", author, 1))
        return AccessCheck(name, "failed", _failure_reason(outcome))

    branch, origin = agent.checkout.branch, agent.record.token_origin
    ref = refs.HEADS + branch
    token = f"its own token for {origin}" if origin else "no token of its own"
    # Forced, so that a branch which has diverged is not mistaken for a lack of permission.
    push = ("git", "push", "--dry-run", "--no-verify", "-f", "--", pushed_to, f"{ref}:{ref}")
    with tempfile.NamedTemporaryFile(dir=agent.home / identity.FOLDER) as settings:
        settings.write(files.as_bytes(_connection_settings(agent.worktree, remote)))
        settings.flush()
        object_format = git(agent.worktree, "rev-parse", "--show-object-format").text
        fetch = ("sh", "-c", _FETCH_SCRIPT, "sh", settings.name, object_format)
        return [
            test("identity", f"{{author}}, with {token}", "git", "var", "GIT_AUTHOR_IDENT"),
            test("read", "listed the remote's refs", "git", "ls-remote", "--", remote, "HEAD"),
            test("transport", "fetched into an empty repo", *fetch),
            test("push", f"a dry run of pushing {branch} was accepted", *push),
        ]


def _choose_remote(context: Context, given: str | None) -> Upstream:
    known = git(context.repo, "remote").lines
    usual = upstream.find(context.git_config, context.main_branch)
    if usual and given in (None, usual.remote):
        return usual
    if given in known:
        return Upstream(given, context.main_branch)
    hint = did_you_mean(given or "", known, "Add one with `git remote add`.")
    raise InputError("unknown_remote", f"this repo has no remote '{given or 'origin'}'", hint)


def _connection_settings(worktree: Path, remote: str) -> str:
    """The worktree's own settings for reaching a remote, for use in another repo."""
    url = git(worktree, "remote", "get-url", "--", remote).text
    url = str(worktree / url) if url.startswith(".") else url
    entries = gitconfig.entries(worktree, "--local", "--includes")
    rows = [(key, value) for key, value in entries if key.startswith(_CONNECTION_KEYS)]
    return gitconfig.text([*rows, ("remote.probe.url", url)])


def _failure_reason(outcome: as_agent.LoggedRun) -> str:
    errors = [line for line in outcome.tail if line.startswith(("fatal:", "error:", "remote:"))]
    return " ".join(errors[:2]) if errors and outcome.status is not None else outcome.summary


def _with_owner(agent: Agent, remote: Upstream, check: AccessCheck, timeout: float) -> AccessCheck:
    """Add whose token it is. Only a token that the forge refuses makes the check fail."""
    try:
        forge = connect.find(agent.context, remote.remote, timeout)
        if forge is None:
            return check
        said = f"the forge says that the token belongs to {forge.client(agent, timeout).user()}"
    except AgenthomeError as error:
        why = agent.context.masked(error.message)
        if error.details.get("status") == 401:
            return replace(check, result="failed", detail=why)
        said = f"the forge did not say whose token it is: {why}"
    return replace(check, detail=f"{check.detail}; {said}")


def _pull_request_check(
    agent: Agent, remote: Upstream, pushed_to: Upstream, timeout: float
) -> AccessCheck:
    why = "the remote is on no forge that agenthome knows"
    try:
        if forge := connect.find(agent.context, remote.remote, timeout):
            tried = _try_pull_request(agent, remote, pushed_to, forge, timeout)
            done = f"opened and closed {tried}"
            return AccessCheck("pull_request", "ok", f"{done}, and deleted its branch")
    except AgenthomeError as error:
        why = agent.context.masked(error.with_hint)
    return AccessCheck("pull_request", "failed", why)


def _try_pull_request(
    agent: Agent, remote: Upstream, pushed_to: Upstream, forge: Forge, timeout: float
) -> str:
    # The name is the same each time, so the next test clears away what a killed one left.
    branch = f"agenthome-access-{agent.id}"
    client, head = forge.client(agent, timeout), forge.head(pushed_to.remote, branch)
    main = transfer.fetch(agent.context, remote, agent)
    commit = objects.internal_commit(agent.repo, refs.tree_of(agent.repo, main), [main], _TITLE)
    leftover = transfer.remote_tip(agent.context, pushed_to, agent, branch)
    transfer.push(agent.context, pushed_to, agent, branch, commit, leftover)
    try:
        if earlier := client.find(head):
            client.edit(earlier.number, state="closed")
        pull = client.open(head, remote.branch, _TITLE, _TEXT, draft=False)
        return client.edit(pull.number, state="closed").html_url
    finally:
        transfer.push(agent.context, pushed_to, agent, branch, None, commit)
