"""The gate for `land.prove`: a change to code needs a test that fails without it, or an approval.

It also finds out the evidence for `--prove`, which refuses nothing.
"""

from agenthome.errors import CheckError, Fault, short_list
from agenthome.landing.candidate import Candidate
from agenthome.landing.evidence import checks, proof
from agenthome.landing.evidence.mains_code import SplitWork
from agenthome.landing.gates import Gate
from agenthome.project.store import reviews


def _check_merge(merged: Candidate) -> None:
    """Work that no run could prove is refused before anything runs."""
    work = _needing_proof(merged)
    if work is None:
        return
    if not checks.command(merged.context, no_check=merged.options.no_check):
        remedy = "Leave out --no-check" if merged.options.no_check else "Set `land.check`"
        error = _not_proven(merged, work, "no land.check runs", remedy)
        error.fault = Fault.TEAM
        raise error
    if obstacle := proof.why_impossible(work):
        raise _lacks_a_test(merged, work, obstacle)


def _prove(merged: Candidate) -> Candidate:
    if not (merged.options.prove or merged.context.settings.land.prove):
        return merged
    merged = proof.find(merged)
    if merged.evidence != "proven" and (work := _needing_proof(merged)):
        error = _lacks_a_test(merged, work, merged.why)
        if log := merged.checked[-1].log:
            error.details["log"] = log
        raise error
    return merged


def _needing_proof(merged: Candidate) -> SplitWork | None:
    if not merged.context.settings.land.prove or reviews.is_approved(merged.agent, merged.commit):
        return None
    work = SplitWork(merged)
    return work if work.code else None


def _lacks_a_test(merged: Candidate, work: SplitWork, why: str) -> CheckError:
    return _not_proven(merged, work, why, f"Ask {merged.agent.name} for such a test")


def _not_proven(merged: Candidate, work: SplitWork, why: str, remedy: str) -> CheckError:
    name = merged.agent.name
    return CheckError(
        "not_proven",
        f"land.prove is on, so {name}'s change to {short_list(work.code)} needs a test that fails "
        f"without it, but {why}",
        f"{remedy}. Or read `agenthome diff {name}`, and run `agenthome review approve {name}`.",
        paths=tuple(work.code),
    )


GATE = Gate(on_merge=_check_merge, after_check=_prove)
