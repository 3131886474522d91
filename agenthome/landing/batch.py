"""Landing deliveries together: one `land.check` for all of them, and halving if that fails."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import groupby

from agenthome.errors import AgenthomeError, CheckError, RefusedError, disk_errors, short_list
from agenthome.landing import candidate, gates, main_checkout
from agenthome.landing.candidate import Candidate, Options
from agenthome.landing.delivery import Delivery
from agenthome.landing.evidence import checks, confined
from agenthome.project.config import settings
from agenthome.project.context import Context
from agenthome.results.progress import Event

_MAX_TRIES = 5

Outcome = tuple[Delivery, Candidate | AgenthomeError]


class Lander:
    """Main only ever moves to a commit that has passed the check. The caller holds the locks."""

    def __init__(self, context: Context, options: Options) -> None:
        self._context, self._options = context, options
        self._groups = deque[Sequence[Delivery]]()
        self._failed: dict[tuple[str, str], CheckError] = {}
        """The checks that have failed, by the last agent in the merge and its tree."""
        self._pretended_main: str | None = None
        """Where main would be by now, if it is not really moved."""

    def land(self, deliveries: Sequence[Delivery]) -> Iterator[Outcome]:
        """Yields each delivery as soon as it is on main, or has failed."""
        for _, group in groupby(deliveries, self._place_of):
            self._pretended_main = None  # Unlanded code must not run with another agent's rights.
            self._groups.append(list(group))
            while self._groups:
                yield from self._land_group(self._groups.popleft())

    def _place_of(self, delivery: Delivery) -> object:
        runs_nothing = self._options.dry_run or self._options.no_check
        if runs_nothing or not self._context.settings.land.command:
            return None
        return confined.place_of(delivery.agent)

    def _land_group(self, group: Sequence[Delivery]) -> Iterator[Outcome]:
        for _ in range(_MAX_TRIES):
            try:
                # Read main's tip first, so that the settings are at least as new as that commit.
                main = self._context.main_tip()
                self._context = self._context.reread()
                gates.require_usable_settings(self._context, main)
            except AgenthomeError as error:
                yield from ((delivery, error) for delivery in group)
                return
            group = [item.replace(agent=item.agent.within(self._context)) for item in group]
            chain: list[Candidate] = []
            yield from self._stack(group, self._pretended_main or main, chain)
            group = [link.delivery for link in chain]
            try:
                with disk_errors():
                    has_landed = not chain or self._check_and_advance(main, chain)
            except AgenthomeError as error:
                if len(group) == 1:
                    yield group[0], error
                else:
                    self._groups.extendleft([group[len(group) // 2 :], group[: len(group) // 2]])
                return
            if has_landed:
                yield from ((link.delivery, link) for link in chain)
                return
            note = f"{self._context.main_branch} moved, so the merge is checked again"
            self._context.note(note, group[0].agent.name)
        yield from ((delivery, self._main_kept_moving(delivery)) for delivery in group)

    def _stack(
        self, group: Sequence[Delivery], main: str, chain: list[Candidate]
    ) -> Iterator[Outcome]:
        """Merge each delivery onto the one before, into `chain`. Yields those that fail on main."""
        later = []
        for delivery in group:
            if chain and settings.FILE in chain[-1].paths:  # The rest must pass the new check.
                later.append(delivery)
                continue
            try:
                base = chain[-1].result if chain else main
                link = candidate.build(self._context, delivery, base, self._options)
                gates.check_merge(self._context, link)
                chain.append(link)
            except AgenthomeError as error:
                if chain:  # It may only conflict with work that turns out not to land.
                    later.append(delivery)
                else:
                    yield delivery, error
        if later:
            self._groups.append(later)

    def _check_and_advance(self, main: str, chain: list[Candidate]) -> bool:
        """Gives each link its evidence. Returns False if main has moved in the meantime."""
        context, last = self._context, chain[-1]
        if last.result == chain[0].main:
            return True
        check = checks.command(context, no_check=self._options.no_check)
        # `advance` also refuses to overwrite uncommitted files in main's checkout. Checking now
        # avoids a slow `land.check` on a merge that cannot land anyway.
        if check or not self._options.moves_main:
            main_checkout.require_no_overlap(context, main, last.result)
        if check and not self._options.dry_run:
            self._run_check(chain, check)
            for link in chain:
                gates.check_for_rejection(context, link.delivery)
        if check:
            chain[:] = [link.replace(evidence="tested") for link in chain]
        if not self._options.moves_main:
            self._pretended_main = last.result
            return True
        context.emit(Event("step", f"advance {context.main_branch}", last.delivery.agent.name))
        return main_checkout.advance(context, main, last.result, "agenthome land")

    def _run_check(self, chain: list[Candidate], check: str) -> None:
        last = chain[-1]
        # Once the first half has landed, the second half's merge is the one that failed before.
        if known := self._failed.get((last.delivery.agent.name, last.tree)):
            raise known
        if len(chain) > 1:
            names = short_list((link.delivery.agent.name for link in chain), 20)
            self._context.note(f"checking these together: {names}")
        try:
            checks.run(self._context, chain, check)
        except CheckError as error:
            if error.code == "check_failed":  # Changed tests may be those of an earlier link.
                self._failed[last.delivery.agent.name, last.tree] = error
            raise

    def _main_kept_moving(self, delivery: Delivery) -> RefusedError:
        message = f"{self._context.main_branch} kept moving during the checks"
        hint = f"Nothing was landed. Run `agenthome land {delivery.agent.name}` again."
        return RefusedError("main_moving", message, hint)
