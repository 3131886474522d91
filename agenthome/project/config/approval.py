"""Which of a project's settings need a person's approval."""

import json
from collections.abc import Callable
from typing import Any

KEYS = ("hooks", "land", "runtimes", "pass_env", "allow_commands", "sandbox", "forge", "hosts")
"""Through these, a repo could run commands or read secrets."""

# Empty, each of these switches off a gate that is on by default.
_GATES = ("land.check", "land.tests")

# Keys for which only some values loosen what a user has set.
_LOOSENS: dict[str, Callable[[Any, Any], bool]] = {
    **dict.fromkeys(("guard", "fence", "agent_author"), lambda own, new: own and not new),
    "sandbox.network": lambda own, new: new and not own,
    "command_timeout": lambda own, new: new > own,
    "disposable": lambda own, new: not set(new) <= set(own),
    "setup_inputs": lambda own, new: not set(own) <= set(new),
}


def needed(project: dict[str, Any], user: dict[str, Any]) -> dict[str, str]:
    """Each of those settings by its dotted key, with its value as JSON."""
    found = _flatten({key: project[key] for key in KEYS if key in project})
    for key, value in overrides(project, user).items():
        if not any(name.startswith(f"{key}.") for name in found):
            found[key] = json.dumps(value, ensure_ascii=False)
    return found


def overrides(project: dict[str, Any], user: dict[str, Any]) -> dict[str, Any]:
    """The project's settings that would replace or loosen a protection of the user's own."""
    own = _entries(user)
    return {
        key: value
        for key, value in _entries(project).items()
        if key in own and _overrides(key, own[key], value)
    }


def without_overrides(project: dict[str, Any], user: dict[str, Any]) -> dict[str, Any]:
    dropped = overrides(project, user)
    return {
        key: {name: v for name, v in value.items() if f"{key}.{name}" not in dropped}
        if isinstance(value, dict)
        else value
        for key, value in project.items()
        if key not in dropped
    }


def _overrides(key: str, own: Any, new: Any) -> bool:
    if key in _LOOSENS:
        return _LOOSENS[key](own, new)
    return key.partition(".")[0] in KEYS and bool(own) and own != new


def _entries(settings: dict[str, Any]) -> dict[str, Any]:
    """The values that one file replaces in another: the top ones, and those in its tables."""
    entries: dict[str, Any] = {}
    for key, value in settings.items():
        is_table = isinstance(value, dict)
        entries |= {f"{key}.{name}": v for name, v in value.items()} if is_table else {key: value}
    return entries


def _flatten(table: dict[str, Any], prefix: str = "") -> dict[str, str]:
    flat = {}
    for key, value in table.items():
        if isinstance(value, dict):
            flat.update(_flatten(value, f"{prefix}{key}."))
        elif value not in ("", []) or prefix + key in _GATES:
            flat[prefix + key] = json.dumps(value, ensure_ascii=False)
    return flat
