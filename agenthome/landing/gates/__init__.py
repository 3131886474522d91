"""The gates: the checks that work must pass before it is landed or submitted.

A gate raises a `CheckError` if the work fails it. That sends the work back to its agent, unless the
error's `fault` says that no change to the work would help. The agent is told the error's message,
or the `finding` in its details. In a dry run, a gate checks as much as it can without running a
command or storing a verdict.

To add a gate, write a file here that sets `GATE`, and add its name to `_NAMES`.
"""

from collections.abc import Callable
from importlib import import_module

from agenthome.errors import CheckError, RefusedError, short_list
from agenthome.git import refs
from agenthome.landing import candidate
from agenthome.landing.candidate import Candidate, CheckedCommit
from agenthome.landing.delivery import Delivery
from agenthome.landing.evidence import checks, red_main
from agenthome.project import settings_files, trust
from agenthome.project.config import settings
from agenthome.project.context import Context
from agenthome.project.store import task_store
from agenthome.results.tasks import CheckRun
from agenthome.sessions.process import project_hooks
from agenthome.util.value import Value

# The gates run in this order. Each has a module of its name.
_NAMES = (
    "stacked_commits",
    "signature",
    "still_reverted",
    "changed_tests",
    "rejection",
    "lease",
    "task",
    "approval",
    "contents",
    "incomplete_work",
    "undoes_work",
    "proof",  # Last, or the approval that it suggests would let undone work through unseen.
)


class Gate(Value):
    on_delivery: Callable[[Delivery], None] = lambda delivery: None
    """Called once, on the agent's own commit."""
    on_merge: Callable[[Candidate], None] = lambda merged: None
    """Called on the merge, and again each time that main moves."""
    after_check: Callable[[Candidate], Candidate | None] = lambda merged: None
    """Called on the merge once `land.check` has passed. It may return that with more evidence."""


def _all() -> list[Gate]:
    return [import_module(f"{__name__}.{name}").GATE for name in _NAMES]


def check_delivery(delivery: Delivery) -> None:
    for gate in _all():
        gate.on_delivery(delivery)


def check_merge(delivery: Delivery, main: str) -> Candidate:
    merged = candidate.build(delivery, main)
    for gate in _all():
        gate.on_merge(merged)
    return merged


def check_tests(chain: list[Candidate], check: str) -> list[Candidate]:
    """Test the last of these merges, each built on the one before. Returns them with evidence."""
    last = chain[-1]
    if not check:
        return chain
    chain = [link.replace(evidence="tested") for link in chain]
    if last.options.dry_run:
        return chain
    what = "with the change"
    if len(chain) > 1:
        what += ", and the rest of its batch"
        names = short_list((link.agent.name for link in chain), 20)
        last.context.note(f"checking these together: {names}")
        checks.run(last.agent, last.result, "landing", chain[0].main, twice=False)
        checked: tuple[CheckedCommit, ...] = (CheckedCommit(last.result, what),)
    else:
        checked = _check_alone(last, what)
    chain = [link.replace(checked=checked) for link in chain]
    for gate in _all():
        chain = [gate.after_check(link) or link for link in chain]
    return chain


def _check_alone(merged: Candidate, what: str) -> tuple[CheckedCommit, ...]:
    """A batch that fails is halved, so only here must we find out who is to blame."""
    agent, passed = merged.agent, CheckedCommit(merged.result, what)
    try:
        flake = checks.run(agent, merged.result, "landing", merged.main)
    except CheckError as error:
        failed = error.details["check"]
        if error.details["step"] == "land.check" and isinstance(failed, CheckRun):
            red_main.refuse_if_to_blame(agent, merged.branch, merged.main, failed)
        raise
    if flake is None:
        return (passed,)
    words = agent.context.masked(checks.describe(flake))
    if merged.assignment:
        task_store.note_flaky(agent.context, merged.assignment.task, agent.name, [words])
    return passed.replace(ending=words, log=flake.run.log), passed


def require_usable_settings(context: Context, main: str) -> None:
    """Refuse if `land.check` is not trusted, or if main sets a gate that our settings lack."""
    land, checkout = context.settings.land, context.main_checkout
    trust.require(context, "land.check", "land.tests")
    if land.command:
        trust.require(context, "land", "pass_env")
        project_hooks.require_trust(context, "setup", "teardown")
    # The main checkout's settings win over main's, and it may be on another branch.
    if checkout and refs.points_at(checkout, "HEAD") == context.main_branch:
        return
    on_main = settings.in_commit(context.repo, main).get("land", {})
    for key, is_loaded in (("check", land.command), ("review", land.review), ("prove", land.prove)):
        if on_main.get(key) and not is_loaded:
            settings_file = settings_files.to_edit(context)
            message = f"{context.main_branch} sets land.{key}, but {settings_file} does not"
            hint = f"Switch that checkout to {context.main_branch}, or copy the setting there."
            raise RefusedError("gate_missing", message, hint)
