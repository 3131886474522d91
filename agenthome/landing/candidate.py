"""A delivery merged with main: the commit that main would move to."""

from agenthome.git import merged_work, objects, refs, trees
from agenthome.git.runner import git
from agenthome.git.trees import Change
from agenthome.landing import merge
from agenthome.landing.delivery import Delivery
from agenthome.project.context import Context
from agenthome.results.landing import Evidence
from agenthome.results.progress import Event
from agenthome.util.value import Value


class Options(Value):
    squash: bool = False
    check_only: bool = False
    dry_run: bool = False
    no_check: bool = False

    @property
    def moves_main(self) -> bool:
        return not (self.check_only or self.dry_run)


class Candidate(Value):
    delivery: Delivery
    main: str
    """Main's tip or, in a batch, the result of the candidate before this one."""
    result: str
    """The same as `main` if that already has the work."""
    tree: str
    changes: list[Change]
    evidence: Evidence = "untested"

    @property
    def paths(self) -> tuple[str, ...]:
        return tuple(change.path for change in self.changes)


def build(context: Context, delivery: Delivery, main: str, options: Options) -> Candidate:
    name, tip = delivery.agent.name, delivery.commit
    context.emit(Event("step", "build the merge", name))
    stand_in = merged_work.main_for(context.repo, tip, main)
    hint = f"Ask {name} to merge {context.main_name} and resolve the conflicts."
    tree = merge.merged_tree(context.repo, stand_in, tip, (name, context.main_name), hint)
    changes = trees.changes(context.repo, main, tree)
    if not changes and (options.squash or refs.is_ancestor(context.repo, tip, stand_in)):
        result = main
    elif not options.squash and refs.is_ancestor(context.repo, main, tip):
        result = tip
    elif not options.moves_main:  # This commit is thrown away, so it needs no author or signature.
        result = objects.internal_commit(context.repo, tree, (main, tip), "Trial merge")
    elif options.squash:
        message = _squash_message(context, delivery, stand_in)
        result = merge.commit(context, delivery.agent, tree, (main,), message)
    else:
        message = f"Merge branch '{delivery.checkout.branch}'\n"
        result = merge.commit(context, None, tree, (main, tip), message)
    return Candidate(delivery, main, result, tree, changes)


def _squash_message(context: Context, delivery: Delivery, main: str) -> str:
    log = ("log", "--reverse", "--no-merges", "--no-show-signature", "--format=%B%x00")
    messages = git(context.repo, *log, f"{main}..{delivery.commit}", "--").fields
    return ("\n\n".join(map(str.strip, messages)) or f"Land {delivery.checkout.branch}") + "\n"
