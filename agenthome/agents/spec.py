"""Parsing an agent spec: `NAME[@[BLUEPRINT/]PROFILE][=RUNTIME]`."""

import re

from agenthome.errors import InputError
from agenthome.project.store import records
from agenthome.results.project import Blueprint
from agenthome.util.value import Value

DEFAULT_PROFILE = "developer"

_PROFILE = r"(?:([^=]+)/)?([^@=/]+)"
_RUNTIME = r"[^@=]+"
_SPEC_PATTERN = re.compile(rf"([^@=]*)(?:@{_PROFILE})?(?:=({_RUNTIME}))?")


class Spec(Value):
    name: str
    profile: str = DEFAULT_PROFILE
    blueprint: str | None = None
    runtime: str | None = None


def parse(text: str) -> Spec:
    match = _SPEC_PATTERN.fullmatch(text)
    if match is None:
        hint = "Write NAME[@[BLUEPRINT/]PROFILE][=RUNTIME], such as ana@developer=codex."
        raise InputError("invalid_spec", f"cannot read '{text}'", hint)
    name, blueprint, profile, runtime = match.groups()
    return Spec(records.check_name(name), profile or DEFAULT_PROFILE, blueprint, runtime)


def from_parts(name: str, profile: str, runtime: str | None) -> Spec:
    """`profile` is whatever may follow the `@` of a spec, such as `team/reviewer`."""
    records.check_name(name)
    match = re.fullmatch(rf"{_PROFILE}(?:=({_RUNTIME}))?", str(profile))
    if match is None or (runtime and (match[3] or not re.fullmatch(_RUNTIME, runtime))):
        message = f"cannot read the profile '{profile}' with the runtime '{runtime or ''}'"
        raise InputError("invalid_spec", message, "Give names such as developer and codex.")
    return Spec(name, match[2], match[1], runtime or match[3])


def roster(blueprint: Blueprint) -> list[Spec]:
    """An agent is named after its profile, and numbered if there are several."""
    specs = [
        Spec(profile if count == 1 else f"{profile}-{number}", profile)
        for profile, count in blueprint.roster.items()
        for number in range(1, count + 1)
    ]
    if not specs:
        hint = "Add a roster to it, or add agents by name with `agenthome team add`."
        raise InputError("empty_roster", f"the blueprint '{blueprint.name}' has no roster", hint)
    return specs
