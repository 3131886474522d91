"""The gate for git's setting `merge.verifySignatures`."""

from agenthome.landing.candidate import Candidate
from agenthome.landing.commits import signature
from agenthome.landing.gates import Gate


def _check(merged: Candidate) -> None:
    """A forge merges what is submitted, by rules of its own."""
    if merged.result != merged.main and not merged.context.remote_main:
        signature.require_if_set(merged.context, merged.commit, merged.agent.name)


GATE = Gate(on_merge=_check)
