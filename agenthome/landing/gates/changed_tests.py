"""The gate on weakened tests: work that changes tests must also pass main's, or be approved."""

from agenthome.errors import CheckError, Fault, short_list
from agenthome.landing.candidate import Candidate
from agenthome.landing.evidence import checks, mains_tests
from agenthome.landing.gates import Gate
from agenthome.project.store import reviews


def _check(merged: Candidate) -> None:
    agent, name, main = merged.agent, merged.agent.name, merged.branch_name
    restored = None if reviews.is_approved(agent, merged.commit) else mains_tests.restore(merged)
    if restored is None:
        return
    commit, paths = restored
    listed = short_list(paths, 20)
    agent.note(f"it changes {listed}, so the check also runs with {main}'s tests")
    try:
        checks.run(agent, commit, "landing-mains-tests", merged.main)
    except CheckError as failure:
        if failure.fault is not Fault.WORK:
            raise
        reviews.save_changed_tests(agent, reviews.ChangedTests(merged.commit, paths))
        raise CheckError(
            "tests_changed",
            f"{name}'s work fails {main}'s own tests, and changes them: {listed}",
            f"Read `agenthome diff {name}`. If the tests are meant to "
            f"change, run `agenthome review approve {name}`, and try again.",
            tests=paths,
            log=failure.details["log"],
            output=failure.details["output"],
        ) from None


GATE = Gate(after_check=_check)
