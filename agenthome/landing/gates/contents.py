"""The gate on files that would do harm on main, whatever the tests say."""

import os
import posixpath

from agenthome.agents.workspace.included import DEPENDENCY_FOLDERS
from agenthome.errors import CheckError, InputError
from agenthome.git import objects
from agenthome.git.status import LINK
from agenthome.guard.lease import rules
from agenthome.landing.candidate import Candidate
from agenthome.landing.gates import Gate
from agenthome.project.config import settings


def _check(merged: Candidate) -> None:
    _check_dependency_links(merged)
    _check_config_files(merged)


def _check_dependency_links(merged: Candidate) -> None:
    """Git would replace main's own `node_modules` with a link to itself."""
    name = merged.agent.name
    for change in merged.changes:
        if change.mode == LINK and posixpath.basename(change.path) in DEPENDENCY_FOLDERS:
            target = os.fsdecode(objects.content(merged.agent.repo, change.id))
            leads_to = posixpath.normpath(posixpath.join(posixpath.dirname(change.path), target))
            if leads_to.startswith(("/", "../")):
                message = f"{name} has committed {change.path}, a link to a folder outside the repo"
                hint = f"Ask {name} to remove the link with `git rm`."
                raise CheckError("check_failed", message, hint)


def _check_config_files(merged: Candidate) -> None:
    """A broken settings file or lease on main would stop the whole team."""
    name, repo = merged.agent.name, merged.agent.repo
    try:
        if settings.FILE in merged.paths:
            settings.in_commit(repo, merged.result)
        if rules.FILE in merged.paths:
            rules.read(repo, merged.result, "the merge")
    except InputError as error:
        message = f"with {name}'s work merged, {error.message}"
        hint = f"Ask {name} to fix that file, then try again."
        raise CheckError("check_failed", message, hint) from error


GATE = Gate(on_merge=_check)
