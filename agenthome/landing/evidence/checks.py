"""The gates that run the project's tests. They come last, since they are slow."""

from collections.abc import Sequence

from agenthome.errors import CheckError, Fault, RefusedError, short_list
from agenthome.git import refs
from agenthome.landing.candidate import Candidate
from agenthome.landing.evidence import confined, mains_tests
from agenthome.project import permissions
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.permissions import Action
from agenthome.project.store import reviews
from agenthome.project.store.reviews import ChangedTests
from agenthome.project.toolchains import detect
from agenthome.sessions.process import project_hooks


def command(context: Context, *, no_check: bool) -> str:
    """The check to run. It is empty only by choice, or in a project with no tests."""
    land = context.settings.land
    if no_check:
        if land.command:
            permissions.require(context, Action.SKIP_CHECK)
        return ""
    if land.check is None:
        _refuse_if_there_are_tests(context)
    return land.command


def run(context: Context, chain: Sequence[Candidate], check: str) -> None:
    """Check the last of these merges, each of which is built on the one before."""
    agent = chain[-1].delivery.agent
    if failure := confined.run(agent, chain[-1].result, check, "landing"):
        _blame_main_for_setup(agent, chain[0].main, failure)
        if agent.record.sandbox:
            failure.hint += f" {project_hooks.SANDBOX_HINT}"
        raise failure
    for link in chain:
        if not reviews.is_approved(link.delivery.agent, link.delivery.commit):
            _run_mains_tests(context, link, check)


def _refuse_if_there_are_tests(context: Context) -> None:
    # For `submit`, main's tip is the remote's, which may not have the tests yet.
    tips = {context.main_tip(), refs.unchecked_tip(context.repo, context.main_branch)}
    found = (t for tip in filter(None, tips) for t in detect.find_in_commit(context.repo, tip))
    if checks := sorted({str(toolchain.check) for toolchain in found if toolchain.has_tests}):
        raise RefusedError(
            "no_check",
            f"this project has tests, but no land.check to run them: {short_list(checks, 3)}",
            "Run `agenthome init --detect --trust` to use those. To go without, add --no-check.",
            checks=checks,
        )


def _blame_main_for_setup(agent: Agent, main: str, failure: CheckError) -> bool:
    """A registry that is down is no fault of the agent's work."""
    if failure.details["step"] != "setup":
        return False
    agent.note(f"trying setup on {agent.context.main_name} alone")
    if not confined.run(agent, main, "", "landing-main"):
        return False
    failure.message += f", and it fails on {agent.context.main_name} alone too"
    failure.hint = "Fix `setup`, or what it needs, then run this again."
    failure.fault = Fault.TEAM
    return True


def _run_mains_tests(context: Context, link: Candidate, check: str) -> None:
    author, commit = link.delivery.agent, link.delivery.commit
    restored = mains_tests.restore(context, link, check)
    if restored is None:
        return
    paths, main = short_list(restored.paths, 20), context.main_name
    author.note(f"it changes {paths}, so the check also runs with {main}'s tests")
    if failure := confined.run(author, restored.commit, check, "landing-mains-tests"):
        if _blame_main_for_setup(author, link.main, failure):
            raise failure
        reviews.save_changed_tests(author, ChangedTests(commit, restored.paths))
        raise CheckError(
            "tests_changed",
            f"{author.name}'s work fails {main}'s own tests, and changes them: {paths}",
            f"Read `agenthome diff {author.name}`. If the tests are meant to "
            f"change, run `agenthome review approve {author.name}`, and try again.",
            tests=restored.paths,
            log=failure.details["log"],
            output=failure.details["output"],
        )
