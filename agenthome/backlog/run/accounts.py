"""The accounts that a run uses: naming them at its start, and stopping for one that is unusable."""

from collections.abc import Iterable, Sequence

from agenthome.agents import up
from agenthome.backlog import availability, definition
from agenthome.backlog.availability import Unavailable
from agenthome.backlog.run import decide, fallback, outages
from agenthome.backlog.run.world import Limits, World
from agenthome.errors import AgenthomeError, InputError, RefusedError
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.sessions import accounts
from agenthome.sessions.runtimes import base, registry


def check(context: Context, limits: Limits, drafts: Sequence[Agent]) -> dict[str, str]:
    """Say which accounts such workers would use, and refuse if one is signed out.

    Returns the fallbacks that cannot be used, each with the reason.
    """
    by_place = {(draft.record.runtime, draft.on_host): draft for draft in drafts}
    signed_out = {}
    for (name, _), draft in by_place.items():
        if not _announce(draft, limits):
            signed_out[name] = Unavailable("login", f"{name} is signed out")
    if signed_out:
        raise _refusal(signed_out)
    unusable = {}
    for (own, place), draft in by_place.items():
        for name in availability.fallbacks(context, own):
            _require_known(context, name, own)
            stand_in = draft.replace(runtime=name)
            try:
                fallback.require_suitable(context, name, limits)
                up.check_startable(stand_in, is_unattended=True)
            except AgenthomeError as error:
                unusable[name] = error.message
                continue
            if (name, place) not in by_place and not _announce(stand_in, limits, "the fallback "):
                unusable[name] = f"{name} is signed out"
    for why in availability.load(context).values():
        if why.until:
            retry = "To try it sooner, run `agenthome task retry ID`"
            context.note(f"until {outages.when(why.until)}, {why.reason.rstrip('.')}. {retry}")
    return unusable


def refusal_after(context: Context, world: World) -> RefusedError | None:
    """The error that ends a run, if work is left that only a new login or more credit lets on."""
    known = availability.load(context)
    refused = {name: why for name, why in known.items() if why.needs_person}
    stuck = decide.waiting_for_accounts(world) if refused else ()
    needed = {definition.runtime_of(context, profile) for profile in stuck}
    refused = {name: why for name, why in refused.items() if name in needed}
    return _refusal(refused) if refused else None


def _announce(draft: Agent, limits: Limits, role: str = "") -> bool:
    """Returns False if its runtime is signed out. A host is not asked, since it may not be up."""
    context, name = draft.context, draft.record.runtime
    if not registry.has_adapter(context, name):
        return True
    account = None if draft.host else accounts.find(context, name)
    if account == base.SIGNED_OUT:
        return False
    words = account.name if account else "the account that it is set up with"
    context.note(f"{role}{name}{draft.on_host} uses {words}")
    if account and account.is_subscription and limits.budget is not None:
        context.warn(f"--budget counts only money that is billed, and not {name}'s subscription")
    return True


def _require_known(context: Context, name: str, own: str) -> None:
    try:
        registry.require_usable(context, name)
    except InputError as error:
        error.message = f"for the fallback of {own}, {error.message}"
        raise


def _refusal(refused: dict[str, Unavailable]) -> RefusedError:
    message = "; ".join(why.reason.rstrip(".") for why in refused.values())
    hint = " ".join([*_remedies(refused), "Then `agenthome run` carries on."])
    return RefusedError("signed_out", message, hint, runtimes=tuple(refused))


def _remedies(refused: dict[str, Unavailable]) -> Iterable[str]:
    for name, why in refused.items():
        if why.cause == "credit":
            yield f"Add credit to the account that {name} uses."
        else:
            yield accounts.how_to_sign_in(name)
