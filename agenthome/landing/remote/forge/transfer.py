"""Fetching and pushing.

Git runs in the main checkout, never in a worktree, where the agent could have changed the remote.
If `agent` has a token, git uses that in place of the lead's credentials.
"""

import re
from functools import partial

from agenthome.errors import FailedError, InputError, RefusedError
from agenthome.git import gitconfig, refs
from agenthome.git.runner import git
from agenthome.git.upstream import Upstream
from agenthome.guard import generated_files
from agenthome.landing.remote.forge import address, login
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import locks
from agenthome.results.progress import Event
from agenthome.util.commands import CommandRun

_HAS_NO_LOGIN = re.compile(r"^fatal: could not read (?:Username|Password) for '(.+?)'", re.M)
_HELPER = (
    '!f() { test "$1" != get || '
    'printf "%s\\n" username=x-access-token "password=$AGENTHOME_TOKEN"; }; f'
)
_REFUSED = re.compile(
    r"(?i)error: 40[13]|authentication failed|permission.*denied|could not read username"
)
_GIVE_UP_ON_SILENCE = {"http.lowspeedlimit": "1", "http.lowspeedtime": "60"}


def push_url(context: Context, remote: str) -> str:
    return git(context.repo, "remote", "get-url", "--push", "--", remote).text


def repo_url(context: Context, remote: str) -> str:
    """The URL of the repo that main comes from.

    Fetches may go through a mirror. But with a fork, the push URL is often a word like `no_push`.
    """
    url = push_url(context, remote)
    is_usable = address.parse(url).site is not None
    return url if is_usable else git(context.repo, "remote", "get-url", "--", remote).text


def fetch(context: Context, remote: Upstream, agent: Agent | None) -> str:
    """Fetch the remote's branches. Returns the tip of its main."""
    context.emit(Event("step", f"fetch {remote.remote}"))
    everything = f"+refs/heads/*:{remote.ref('*')}"
    key = f"remote.{remote.remote}.fetch"
    configured = [value for name, value in gitconfig.entries(context.repo) if name == key]
    if configured and everything not in configured:  # Such as a clone of a single branch.
        tip = fetch_branch(context, remote, agent, remote.branch)
    else:
        # A deleted branch `a` would stand in the way of a new `a/b`. But pruning would also delete
        # what the user's other refspecs have fetched.
        prune = ("--prune", "--no-prune-tags") if len(configured) <= 1 else ()
        _fetch(context, remote, agent, everything, *prune)
        tip = remote.fetched_tip(context.repo)
    if tip:
        return tip
    hint = f"Push {remote.branch} there first, or set its upstream with `git branch -u`."
    raise InputError("no_upstream", f"{remote.remote} has no branch '{remote.branch}'", hint)


def fetch_branch(
    context: Context, remote: Upstream, agent: Agent | None, branch: str
) -> str | None:
    """Returns the branch's tip on the remote, or None if it has no such branch."""
    tip = remote_tip(context, remote, agent, branch)
    if tip and tip != remote.fetched_tip(context.repo, branch):
        _fetch(context, remote, agent, f"+{refs.HEADS}{branch}:{remote.ref(branch)}")
        return remote.fetched_tip(context.repo, branch)
    return tip


def remote_tip(context: Context, remote: Upstream, agent: Agent | None, branch: str) -> str | None:
    ref = refs.HEADS + branch
    listed = _git(context, agent, "ls-remote", "--", remote.remote, ref)
    if not listed.ok:
        raise _failure(f"read {remote.remote}", listed, agent)
    rows = (row.partition("\t") for row in listed.lines)
    return next((commit for commit, _, name in rows if name == ref), None)


def push(
    context: Context,
    remote: Upstream,
    agent: Agent | None,
    branch: str,
    commit: str | None,
    expected: str | None,
) -> None:
    """Set a remote branch to `commit`, or delete it, but only if it is still at `expected`."""
    context.emit(Event("step", f"push {branch}", agent.name if agent else None))
    ref = refs.HEADS + branch
    options = ("--porcelain", "--no-follow-tags", f"--force-with-lease={ref}:{expected or ''}")
    # The project's pre-push hook runs, since that is how Git LFS uploads its files.
    target = ("--", remote.remote, f"{commit or ''}:{ref}")
    pushed = _git(context, agent, "push", *options, *target, hooks=True)
    if "(stale info)" in pushed.text:
        message = f"someone has just pushed to {branch} on {remote.remote}"
        raise RefusedError("others_commits", message, "Nothing was pushed. Run this again.")
    if not pushed.ok:
        error = _failure(f"push {branch} to {remote.remote}", pushed, agent)
        if error.code == "no_permission" and "remote.pushdefault" not in context.git_config:
            error.advice += " To push to a fork, run `git config remote.pushDefault ITS_REMOTE`."
        raise error


def _fetch(
    context: Context, remote: Upstream, agent: Agent | None, refspec: str, *flags: str
) -> None:
    options = ("--quiet", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap=")
    # Two fetches at once fail on each other's refs.
    with locks.held(context, "fetch", "fetching", context.settings.command_timeout):
        fetched = _git(context, agent, "fetch", *options, *flags, "--", remote.remote, refspec)
    if not fetched.ok:
        raise _failure(f"fetch from {remote.remote}", fetched, agent)


def _git(context: Context, agent: Agent | None, *args: str, hooks: bool = False) -> CommandRun:
    config = {k: value for k, value in _GIVE_UP_ON_SILENCE.items() if k not in context.git_config}
    if agent:
        config |= {key: str(value) for key, value in generated_files.token_settings(agent)}
    timeout = context.settings.command_timeout
    attempt = partial(git, context.repo, *args, check=False, hooks=hooks, timeout=timeout)
    result = attempt(env=login.NO_PROMPTS, config=config)
    # Someone who has only GH_TOKEN, or has not run `gh auth setup-git`, has no credential helper.
    asked = None if result.ok else _HAS_NO_LOGIN.search(result.stderr)
    origin = address.token_origin(asked[1]) if asked else None
    if origin and (found := login.of_gh(context, origin)):
        # The empty value keeps git from storing the token with another helper.
        config |= {"credential.helper": "", f"credential.{origin}.helper": _HELPER}
        result = attempt(env=login.NO_PROMPTS | {"AGENTHOME_TOKEN": found.token}, config=config)
        if not result.ok:
            return result.replace(stderr=f"{result.stderr}\n(That was with {found.name}.)\n")
    return result


def _failure(what: str, result: CommandRun, agent: Agent | None) -> FailedError:
    code, hint = "remote_failed", "Check the network, then run the same command again."
    if _REFUSED.search(result.stderr):
        code = "no_permission"
        hint = "Store a token that allows this in git's credential helper, or check your SSH key."
        if asked := _HAS_NO_LOGIN.search(result.stderr):
            ways = login.how_to(asked[1])
            hint = f"Store a token in git's credential helper. For GitHub, {ways}."
        if agent:
            hint += f" `agenthome access {agent.name}` tests each step."
    elif "[remote rejected]" in result.text:
        hint = "The remote has a rule against it. Fix what it reports, or choose another --branch."
    elif "failed to push some refs" in result.stderr:
        hint = "Your pre-push hook refused it. Fix what that reports."
    return FailedError(code, f"could not {what}: {result.error_text}", hint)
