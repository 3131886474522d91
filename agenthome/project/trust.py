"""Approval for the settings through which a repo could run commands or read secrets.

Approvals are kept in the user's own folder, so a clone or a merge cannot change them.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from agenthome.errors import RefusedError, short_list
from agenthome.project import locate, permissions
from agenthome.project.context import Context
from agenthome.project.permissions import Permission
from agenthome.project.store.stored import Stored
from agenthome.results.project import Trust

# Through these, a repo could run commands or read secrets.
_KEYS = ("hooks", "land", "runtimes", "pass_env", "allow_commands", "sandbox", "forge", "hosts")
_HARMLESS = ("land.strategy",)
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


_REPAIR = "Delete it, then run `agenthome trust`."
_APPROVAL = Stored("{}.json", str, _REPAIR, field="digest", mode=0o600)


def review(context: Context) -> Trust:
    """The project's settings that need approval, and whether they have it."""
    import hashlib

    project = context.project_settings
    needed = _flatten({key: project[key] for key in _KEYS if key in project})
    for key, value in _overrides(context).items():
        if not any(name.startswith(f"{key}.") for name in needed):
            needed[key] = json.dumps(value, ensure_ascii=False)
    digest = hashlib.sha256(json.dumps(needed, sort_keys=True).encode()).hexdigest()[:32]
    if not needed:
        return Trust(needed, digest, True)
    stored = _APPROVAL.load(_folder(), locate.fingerprint(context.store))
    return Trust(needed, digest, stored == digest)


def approve(context: Context, expect: str | None) -> Trust:
    from agenthome.project.store import events

    permissions.require(context, Permission.TRUST)
    current = review(context)
    if expect not in (None, current.digest):
        raise RefusedError(
            "untrusted",
            f"the settings have digest {current.digest}, not {expect}",
            "Run `agenthome trust` in a terminal to review the current settings.",
        )
    if not current.trusted:
        _APPROVAL.save(_folder(), current.digest, locate.fingerprint(context.store))
        message = f"the settings with digest {current.digest}"
        events.append(context, events.EventKind.TRUSTED, message)
    return Trust(current.settings, current.digest, True)


def require(context: Context, *keys: str) -> None:
    """Refuse if the repo supplies any of these settings, or one below them, without approval."""
    current = review(context)
    used = [name for name in current.settings for key in keys if f"{name}.".startswith(f"{key}.")]
    if used and not current.trusted:
        raise RefusedError(
            "untrusted",
            f"agenthome.toml sets {', '.join(used)}, and its current content is not approved",
            "Run `agenthome trust` to read and approve it.",
        )


def without_unapproved_overrides(context: Context) -> dict[str, Any]:
    """The project's settings, less those that need approval to take the place of the user's."""
    dropped = _overrides(context)
    if not dropped or review(context).trusted:
        return context.project_settings
    context.warn(
        f"the project's {short_list(dropped)} would override your own, so yours still applies. "
        "Run `agenthome trust` to read and approve the project's"
    )
    kept = {key: value for key, value in context.project_settings.items() if key not in dropped}
    for key, table in kept.items():
        if isinstance(table, dict):
            kept[key] = {name: v for name, v in table.items() if f"{key}.{name}" not in dropped}
    return kept


def _overrides(context: Context) -> dict[str, Any]:
    """The project's settings that would replace or loosen a protection of the user's own."""
    project, user = _entries(context.project_settings), _entries(context.user_settings)
    return {k: new for k, new in project.items() if k in user and _weakens(k, user[k], new)}


def _weakens(key: str, own: Any, new: Any) -> bool:
    if key in _LOOSENS:
        return _LOOSENS[key](own, new)
    return key.partition(".")[0] in _KEYS and key not in _HARMLESS and bool(own) and own != new


def _entries(settings: dict[str, Any]) -> dict[str, Any]:
    """The values that one file replaces in another: the top ones, and those in its tables."""
    entries: dict[str, Any] = {}
    for key, value in settings.items():
        is_table = isinstance(value, dict)
        entries |= {f"{key}.{name}": v for name, v in value.items()} if is_table else {key: value}
    return entries


def _flatten(table: dict[str, Any], prefix: str = "") -> dict[str, str]:
    """Each value that is set, as JSON, by its dotted key."""
    flat = {}
    for key, value in table.items():
        if isinstance(value, dict):
            flat.update(_flatten(value, f"{prefix}{key}."))
        elif prefix + key in _HARMLESS:
            continue
        elif value not in ("", []) or prefix + key in _GATES:
            flat[prefix + key] = json.dumps(value, ensure_ascii=False)
    return flat


def approval_file(context: Context) -> Path:
    return _APPROVAL.path(_folder(), locate.fingerprint(context.store))


def _folder() -> Path:
    import platformdirs

    return platformdirs.user_state_path("agenthome") / "trust"
