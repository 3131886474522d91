"""The gates of a land, run against the remote's main before a push."""

from collections.abc import Iterator
from contextlib import contextmanager

from agenthome.errors import AgenthomeError, InputError, RefusedError
from agenthome.git import merged_work, refs, trees
from agenthome.git.runner import git
from agenthome.git.upstream import Upstream
from agenthome.landing import candidate, gates, send_back, sync
from agenthome.landing.candidate import Options
from agenthome.landing.delivery import Delivery, read_delivery
from agenthome.landing.evidence import checks
from agenthome.landing.remote.forge import transfer
from agenthome.project.agent import Agent
from agenthome.project.config import settings
from agenthome.project.context import Context
from agenthome.util.text import count


def against_remote(remote: Upstream, agent: Agent) -> Context:
    """Returns a context in which the remote's main stands for the local one."""
    local, fetched = agent.context.main_tip(), transfer.fetch(agent.context, remote, agent)
    gates.require_usable_settings(agent.context, local)
    # The gates' settings are read from the main checkout, so they must not be out of date.
    fork = refs.merge_base(agent.repo, local, fetched) or local
    then, now = (settings.in_commit(agent.repo, tip).get("land") for tip in (fork, fetched))
    if then != now != agent.context.project_settings.get("land"):
        message = f"{remote} has other [land] settings than {agent.context.main_branch}"
        raise RefusedError("main_behind", message, "Run `agenthome pull`, then submit again.")
    return agent.context.against_remote(str(remote), fetched)


def sync_if_squashed(context: Context, delivery: Delivery) -> Delivery:
    """A forge does not know that a commit was squashed, and would see a conflict with its copy."""
    repo, tip, main = context.repo, delivery.commit, context.main_tip()
    stand_in = merged_work.main_for(repo, tip, main)
    is_partly_merged = stand_in != main and not refs.is_ancestor(repo, tip, stand_in)
    if not is_partly_merged or trees.merge(repo, stand_in, tip).conflicts:
        return delivery
    note = f"{context.main_name} has squashed some of its commits, so it is synced first"
    delivery.agent.note(note)
    sync.merge_main(delivery.agent)
    return read_delivery(delivery.agent)


@contextmanager
def sending_failures_back(context: Context, delivery: Delivery, *, dry_run: bool) -> Iterator[None]:
    try:
        yield
    except AgenthomeError as error:
        if not dry_run:
            send_back.send_back(context, delivery, error)
        error.aftermath = "Nothing was pushed."
        if not refs.is_ancestor(context.repo, context.main_tip(), refs.HEADS + context.main_branch):
            context.note(f"the local {context.main_branch} is behind: run `agenthome pull`")
        raise


def run_gates(context: Context, delivery: Delivery, *, dry_run: bool, no_check: bool) -> str:
    """Returns the check that the work has passed, which is empty if there was none."""
    main = context.main_tip()
    if merged_work.is_merged(context.repo, delivery.commit, main):
        message = f"{delivery.agent.name} has no work that {context.main_name} lacks"
        raise InputError("nothing_to_submit", message, "If it was merged, run `agenthome pull`.")
    _warn_of_unpushed_main(context, delivery)
    gates.check_delivery(context, delivery, dry_run=dry_run)
    merged = candidate.build(context, delivery, main, Options(check_only=True))
    gates.check_merge(context, merged)
    check = checks.command(context, no_check=no_check)
    if check and not dry_run:
        checks.run(context, [merged], check)
        gates.check_for_rejection(context, delivery)
    return check


def _warn_of_unpushed_main(context: Context, delivery: Delivery) -> None:
    shared = refs.merge_base(context.repo, refs.HEADS + context.main_branch, delivery.commit)
    if not shared or refs.is_ancestor(context.repo, shared, context.main_tip()):
        return
    unpushed = git(context.repo, "rev-list", f"{context.main_tip()}..{shared}", "--").lines
    commits = f"{count(len(unpushed), 'commit')} from {context.main_branch}"
    delivery.agent.warn(f"this also publishes {commits}, not on {context.main_name}")
