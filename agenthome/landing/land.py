"""`land`: put agents' work through the gates, then move main to it.

The merge is built without touching any checkout. Main moves only at the end, completely or not at
all.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import groupby

from agenthome.agents import target
from agenthome.agents.workspace import health
from agenthome.errors import AgenthomeError, RefusedError, disk_errors
from agenthome.git import runner
from agenthome.landing import gates, main_checkout, outcome, reopen
from agenthome.landing.candidate import Candidate
from agenthome.landing.delivery import Delivery, LandOptions, read_delivery
from agenthome.landing.evidence import check_worktree, checks
from agenthome.project import permissions
from agenthome.project.config import settings
from agenthome.project.context import Context
from agenthome.project.permissions import Permission
from agenthome.project.store import locks, submissions
from agenthome.results.landing import Landed

MAX_TRIES = 5

Results = dict[str, Landed | AgenthomeError]


@runner.remembering()
@checks.remembering()
def land_each(context: Context, names: Sequence[str], options: LandOptions) -> Results:
    """Land these agents, in this order. One's failure does not stop the others."""
    permissions.require(context, Permission.LAND)
    agents = [context.agent(name) for name in names]
    names = list(dict.fromkeys(agent.name for agent in agents))
    if options.into:
        target.require_landable(context, options.into)
    gates.require_usable_settings(context, context.main_tip())
    with turn(context, names, "landing", dry_run=options.dry_run) as context:
        gates.require_usable_settings(context, context.main_tip())
        if not options.dry_run:
            check_worktree.clean_up(agents[0].within(context))
        if options.moves_main and submissions.are_used(context):
            context.warn(
                "this team uses pull requests, but land moves only the local main: "
                "unless you can push it, `agenthome pull` will find that it has diverged"
            )
        return _MergeQueue(context, options).land(names)


@contextmanager
def turn(
    context: Context, names: Sequence[str], doing: str, *, dry_run: bool = False
) -> Iterator[Context]:
    """Hold the land lock, and these agents' locks.

    Yields a new context, since the land that we waited for may have changed the settings.
    """
    with ExitStack() as stack:
        if not dry_run:
            holder, timeout = " ".join([doing, *names])[:150], locks.time_for_a_land(context)
            stack.enter_context(locks.held(context, "land", holder, timeout))
            main_checkout.recover(context)
            for name in names:
                stack.enter_context(locks.agent(context, name, doing))
        yield context.reread()


class _MergeQueue:
    """Lands deliveries together: one `land.check` for all of them, and halving if that fails.

    Main only ever moves to a commit that has passed the check. The caller holds the locks.
    """

    def __init__(self, context: Context, options: LandOptions) -> None:
        self._context, self._options = context, options
        self._groups = deque[Sequence[Delivery]]()
        self._results: Results = {}
        self._pretended_main: str | None = None
        """Where main would be by now, if it is not really moved."""

    def land(self, names: Sequence[str]) -> Results:
        admitted = list(filter(None, map(self._admit, names)))
        for _, group in groupby(admitted, lambda work: (work.branch, self._place_of_check(work))):
            self._pretended_main = None  # Unlanded code must not run with another agent's rights.
            self._groups.append(list(group))
            while self._groups:
                self._land_group(self._groups.popleft())
        results = {name: self._results[name] for name in names}
        errors = {n: error for n, error in results.items() if isinstance(error, AgenthomeError)}
        if self._options.moves_main and len(errors) < len(names):
            # An agent whose branch carries a teammate's commits can land once the teammate has.
            results |= self.land([n for n in errors if errors[n].code == "carries_others_work"])
        return results

    def _admit(self, name: str) -> Delivery | None:
        delivery = None
        try:
            with disk_errors():
                agent = health.load_healthy(self._context, name)
                if not self._options.dry_run:
                    reopen.bring_back(agent)
                delivery = read_delivery(agent, self._options)
                gates.check_delivery(delivery)
        except AgenthomeError as error:
            self._results[name] = error
            self._fail([delivery] if delivery else [], error)
            return None
        return delivery

    def _place_of_check(self, delivery: Delivery) -> object:
        """Deliveries for which this is equal can be checked together."""
        runs_nothing = self._options.dry_run or self._options.no_check
        if runs_nothing or not self._context.settings.land.command:
            return None
        return checks.place(delivery.agent)

    def _land_group(self, group: Sequence[Delivery], tries: int = 1) -> None:
        try:
            # Read main's tip first, so that the settings are at least as new as that commit.
            main, of_settings = group[0].branch_tip(), self._context.main_tip()
            self._context = self._context.reread()
            gates.require_usable_settings(self._context, of_settings)
        except AgenthomeError as error:
            self._fail(group, error)
            return
        chain = self._stack(group, self._pretended_main or main)
        try:
            with disk_errors():
                landed = self._check_and_advance(main, chain)
        except AgenthomeError as error:
            if len(chain) == 1:
                self._fail(chain, error)
            else:
                self._groups.extendleft([chain[len(chain) // 2 :], chain[: len(chain) // 2]])
            return
        branch = group[0].branch
        if landed is not None:
            self._results |= {link.agent.name: outcome.finish(link) for link in landed}
        elif tries < MAX_TRIES:
            chain[0].agent.note(f"{branch} moved, so the merge is checked again")
            checks.forget()
            self._land_group(chain, tries + 1)
        else:
            message = f"{branch} kept moving during the checks"
            hint = "This work has not landed. Run the same command again."
            self._fail(chain, RefusedError("main_moving", message, hint))

    def _fail(self, group: Sequence[Delivery], error: AgenthomeError) -> None:
        for delivery in group:
            self._results[delivery.agent.name] = error
            if self._options.moves_main:
                outcome.send_back(delivery, error)

    def _stack(self, group: Sequence[Delivery], main: str) -> list[Candidate]:
        """Merge each delivery onto the one before. One that fails there is queued again."""
        chain: list[Candidate] = []
        later = []
        for delivery in group:
            if chain and settings.FILE in chain[-1].paths:  # The rest must pass the new check.
                later.append(delivery)
                continue
            delivery = delivery.replace(agent=delivery.agent.within(self._context))
            try:
                chain.append(gates.check_merge(delivery, chain[-1].result if chain else main))
            except AgenthomeError as error:
                if chain:  # It may only conflict with work that turns out not to land.
                    later.append(delivery)
                else:
                    self._fail([delivery], error)
        if later:
            self._groups.append(later)
        return chain

    def _check_and_advance(self, main: str, chain: list[Candidate]) -> list[Candidate] | None:
        """Returns the chain with its evidence, or None if main has moved in the meantime."""
        if not chain or chain[-1].result == chain[0].main:
            return chain
        context, last = self._context, chain[-1]
        check = checks.command(context, no_check=self._options.no_check)
        # `advance` also refuses to overwrite uncommitted files in main's checkout. Checking now
        # avoids a slow `land.check` on a merge that cannot land anyway.
        if check or not self._options.moves_main:
            main_checkout.require_no_overlap(context, last.branch, main, last.result)
        chain = gates.check_tests(chain, check)
        if not self._options.moves_main:
            self._pretended_main = last.result
            return chain
        for link in chain:  # First, so that no kill can leave a commit on main without its record.
            if link.result != link.main:
                outcome.record(link)
        last.agent.announce(f"advance {last.branch}")
        has_moved = main_checkout.advance(context, last.branch, main, last.result, "agenthome land")
        return chain if has_moved else None
