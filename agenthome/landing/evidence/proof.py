"""Finding out whether the work's tests need its change.

They do if the check passes on the merge, fails with main's code put back, and passes again once
main's tests are back too. The runs stop at the first one that goes another way.
"""

import signal

from agenthome.errors import short_list
from agenthome.landing.candidate import Candidate, CheckedCommit
from agenthome.landing.evidence import check_worktree, checks
from agenthome.landing.evidence.check_worktree import FailedStep
from agenthome.landing.evidence.mains_code import SplitWork

# What each run is of, by the label that starts the names of its logs.
_RUNS = {
    "proof-without-change": "with its tests, and without the change",
    "proof-without-tests": "with neither its tests nor the change",
    "proof-with-change": "with the change, and without the rest of its batch",
}
_KILLS = (signal.SIGKILL, signal.SIGTERM)
# Our own timeout, that of the `timeout` command, and a kill as we or a shell report it.
_CUT_SHORT = (None, 124, *(-kill for kill in _KILLS), *(128 + kill for kill in _KILLS))


def find(merged: Candidate) -> Candidate:
    """Add the evidence to a merge that has passed the check, alone or in a batch."""
    _delete_old_logs(merged)
    work = SplitWork(merged)
    if obstacle := why_impossible(work):
        return merged.replace(why=obstacle)
    runs = _Runs(merged)
    doubt = runs.doubt(work)
    checked = (*merged.checked, *runs.checked)
    if doubt:
        return merged.replace(why=doubt, checked=checked)
    why = f"with {short_list(work.tests)}, the check fails unless it has the change"
    return merged.replace(evidence="proven", why=why, checked=checked)


def why_impossible(work: SplitWork) -> str | None:
    """Why no run could prove this work, if none could."""
    if work.inseparable and not work.tests:
        return _about_inseparable(work)
    if not work.tests:
        return "it has no new or changed tests"
    if not work.has_change:
        return "it changes only tests, how they run, or dependencies"
    return None


def _about_inseparable(work: SplitWork) -> str:
    return f"the tests inside {short_list(work.inseparable)} cannot be separated from the code"


class _Runs:
    def __init__(self, merged: Candidate) -> None:
        self._merged = merged
        self.checked: list[CheckedCommit] = []

    def doubt(self, work: SplitWork) -> str | None:
        """Run the check as often as it takes. Returns why that is no proof, or None if it is."""
        merged = self._merged
        failed = self._run(work.commit_without_change(), "proof-without-change")
        if failed is None:
            rest = f", and {_about_inseparable(work)}" if work.inseparable else ""
            return f"{short_list(work.tests)} also passed without the change{rest}"
        if failed.name == "setup" or failed.run.status in _CUT_SHORT:
            return f"without the change, {failed.name} {failed.ending}, which proves nothing"
        if failed := self._run(work.commit_without_change_or_tests(), "proof-without-tests"):
            main = merged.branch_name
            return f"on {main}'s code, {failed.name} {failed.ending} even without its tests"
        if any(passed.commit == merged.result for passed in merged.checked):
            return None
        if failed := self._run(merged.result, "proof-with-change"):
            return f"without the rest of its batch, {failed.name} {failed.ending}"
        return None

    def _run(self, commit: str, label: str) -> FailedStep | None:
        expected = ", where it should fail" if label == "proof-without-change" else ""
        self._merged.agent.note(f"the check also runs {_RUNS[label]}{expected}")
        failed = checks.run_for_proof(self._merged.agent, commit, label)
        checked = CheckedCommit(commit, _RUNS[label])
        if failed:
            checked = checked.replace(ending=f"{failed.name} {failed.ending}", log=failed.run.log)
        self.checked.append(checked)
        return failed


def _delete_old_logs(merged: Candidate) -> None:
    """The log of a run that is left out this time would seem to be about this work."""
    for label in _RUNS:
        for step in ("setup", "land.check"):
            check_worktree.log_path(merged.agent, label, step).unlink(missing_ok=True)
