"""Approval for the settings through which a repo could run commands or read secrets.

Approvals are kept in the user's own folder, so a clone or a merge cannot change them.
"""

import hashlib
import json
from pathlib import Path

from agenthome.errors import RefusedError
from agenthome.project import locate, permissions
from agenthome.project.config import approval
from agenthome.project.context import Context
from agenthome.project.permissions import Action
from agenthome.project.store import events, jsonfile
from agenthome.project.store.events import EventKind
from agenthome.results.project import Trust
from agenthome.util.value import Value


class _Approval(Value):
    digest: str


def review(context: Context) -> Trust:
    settings = approval.needed(context.project_settings, context.user_settings)
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:32]
    if not settings:
        return Trust(settings, digest, True)
    stored = jsonfile.load(_path(context), _Approval, "Delete it, then run `agenthome trust`.")
    return Trust(settings, digest, stored == _Approval(digest))


def approve(context: Context, expect: str | None) -> Trust:
    permissions.require(context, Action.TRUST)
    current = review(context)
    if expect not in (None, current.digest):
        raise RefusedError(
            "untrusted",
            f"the settings have digest {current.digest}, not {expect}",
            "Run `agenthome trust` in a terminal to review the current settings.",
        )
    if not current.trusted:
        jsonfile.save(_path(context), _Approval(current.digest), 0o600)
        events.append(context, EventKind.TRUSTED, f"the settings with digest {current.digest}")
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


def _path(context: Context) -> Path:
    import platformdirs

    folder = platformdirs.user_state_path("agenthome") / "trust"
    return folder / f"{locate.fingerprint(context.store)}.json"
