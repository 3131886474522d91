"""`init --detect`: writing settings for the project's toolchains. Nothing is run."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomlkit

from agenthome.agents.workspace import included, setup_warnings
from agenthome.errors import InputError, invalid_file, short_list
from agenthome.git import gitconfig, refs
from agenthome.git.runner import git
from agenthome.project import permissions, settings_files, strategy, trust
from agenthome.project.config import load, settings
from agenthome.project.context import Context
from agenthome.project.permissions import Permission
from agenthome.project.toolchains import detect
from agenthome.project.toolchains.definition import Toolchain
from agenthome.results.project import Choice, Detected
from agenthome.sessions.process import environment
from agenthome.util import files
from agenthome.util.text import printable

_ENV_FILE = re.compile(r"(^|/)\.env(\.[\w.-]+)?$")
_HEADER = "# Settings for agenthome. Commands take effect only after `agenthome trust`.\n\n"
_DECLINED = "settings-declined"


def suggest(context: Context) -> Detected | None:
    """What `new` offers in a project that has no settings."""
    if not context.has_repo or context.project_settings:
        return None
    if os.path.lexists(settings_files.to_edit(context)) or (context.store / _DECLINED).exists():
        return None
    if not permissions.allows(context, Permission.TRUST):
        return None
    found = write_detected(context, dry_run=True, approve=True)
    new = {choice.key for choice in found.settings if not choice.kept}
    return found if new - {"land.strategy"} else None  # That alone is not worth a question.


def decline(context: Context) -> None:
    permissions.require(context, Permission.DETECT)
    if not context.store.exists():
        context.mark_store_as_current()
    files.write(context.store / _DECLINED, "")


def write_detected(context: Context, *, dry_run: bool, approve: bool) -> Detected:
    if not context.has_repo:
        hint = "Run it in the project's checkout, or run `agenthome init` and edit the file."
        raise InputError("not_a_repo", "--detect needs a git repo", hint)
    permissions.require(context, Permission.TRUST if approve else Permission.DETECT)
    if approve:  # Only what is chosen here may be approved unread.
        trust.require(context, *trust.review(context).settings)
    path, checkout = settings_files.to_edit(context), settings_files.checkout(context)
    if not path.resolve().is_relative_to(path.parent):  # It could be one that needs no `trust`.
        raise invalid_file(path, "is a link that leaves the checkout", "Replace it with a file.")
    toolchains = _toolchains(context, checkout)
    written = [context.user_settings, context.project_settings]
    fitting = filter(None, [*_choices(toolchains, written), strategy.from_history(context)])
    choices = [_unless_set(choice, written) for choice in fitting]
    new = [choice for choice in choices if not choice.kept]
    if new and not dry_run:
        _add_to_file(path.resolve(), new)  # A link stays a link.
    if approve and not dry_run:
        trust.approve(context.reread(), None)
    env_files = _include_env_files(context, dry_run=dry_run) if context.main_checkout else ()
    for note in _notes(context, toolchains):
        context.note(note)
    any_worktree = context.reread().homes / "NAME/worktree"
    setup_warnings.warn(context, setup_warnings.missing_siblings(context, [any_worktree]))
    return Detected(path, tuple(t.name for t in toolchains), tuple(choices), env_files)


def _toolchains(context: Context, checkout: Path | None) -> list[Toolchain]:
    """The checkout may be on a branch that lacks main's tests."""
    found = detect.find(checkout) if checkout else []
    main = refs.tip(context.repo, context.main_branch)
    if main is None or any(toolchain.has_tests for toolchain in found):
        return found
    on_main = detect.find_in_commit(context.repo, main)
    return on_main if not checkout or any(toolchain.has_tests for toolchain in on_main) else found


def _choices(toolchains: list[Toolchain], written: list[dict[str, Any]]) -> Iterator[Choice]:
    usable = [toolchain for toolchain in toolchains if toolchain.setup]
    if setup := " && ".join(toolchain.setup for toolchain in usable):
        seen = ", ".join(f"{toolchain.name} ({toolchain.evidence})" for toolchain in usable)
        why = f"Installs each worktree's own dependencies, with {seen}."
        yield Choice("hooks.setup", setup, why)
        # What a `setup` of the user's own depends on cannot be seen.
        if _lookup("hooks.setup", written) in (None, setup):
            inputs = tuple(dict.fromkeys(path for t in usable for path in t.inputs))
            yield Choice("setup_inputs", inputs, "`setup` runs again when one of these changes.")
    if check := " && ".join(toolchain.check for toolchain in toolchains if toolchain.check):
        yield Choice("land.check", check, "The project's tests. They must pass before work lands.")


def _lookup(key: str, written: list[dict[str, Any]]) -> Any:
    """The user's value for a dotted key, or None. The last file overrides the others."""
    table, _, name = key.rpartition(".")
    tables = (file.get(table, {}) if table else file for file in reversed(written))
    return next((values[name] for values in tables if name in values), None)


def _unless_set(choice: Choice, written: list[dict[str, Any]]) -> Choice:
    value = _lookup(choice.key, written)
    if value is None:
        return choice
    if isinstance(value, list):
        value = tuple(value)
    return Choice(choice.key, value, "You had set this.", kept=True)


def _add_to_file(path: Path, choices: list[Choice]) -> None:
    document = tomlkit.parse(load.read_text(path) if path.exists() else _HEADER)
    for choice in sorted(choices, key=lambda choice: "." in choice.key):
        name, _, key = choice.key.rpartition(".")
        table = document.setdefault(name, tomlkit.table()) if name else document
        table[key] = choice.value
        if not isinstance(table, tomlkit.items.InlineTable):  # That has no room for a comment.
            table[key].trivia.indent = f"# {printable(choice.reason)}\n"
    text = tomlkit.dumps(document)
    settings.parse(text, path)
    files.write(path, text, path.stat().st_mode & 0o777 if path.exists() else 0o666)


def _include_env_files(context: Context, *, dry_run: bool) -> tuple[str, ...]:
    """List the ignored `.env` files in a new `.worktreeinclude`. Returns those that it lists."""
    # With --directory, git does not look inside an ignored folder such as node_modules.
    options = ("--others", "--ignored", "--exclude-standard", "--directory", "-z")
    ignored = git(context.root, "ls-files", *options).fields
    found = [name for name in ignored if _ENV_FILE.search(name) and "\n" not in name]
    wanted = [name for name in found if "prod" not in os.path.basename(name)]
    path = context.root / included.FILE
    if os.path.lexists(path):
        copied = {os.path.normpath(name) for name in included.matching(context)[0]}
        if missing := [name for name in wanted if name not in copied]:
            context.note(f"your {path.name} was kept, and does not list {short_list(missing)}")
        return ()
    if skipped := [name for name in found if name not in wanted]:
        context.note(f"agents do not get {short_list(skipped)}, which may hold production secrets")
    if wanted and not dry_run:
        lines = [f"/{gitconfig.literal_pattern(name)}\n" for name in wanted]
        files.write(path, "".join(["# Ignored files that each worktree gets a copy of.\n", *lines]))
    return tuple(wanted)


def _notes(context: Context, toolchains: list[Toolchain]) -> Iterator[str]:
    if not toolchains:
        yield "git tracks no manifest or test that agenthome knows: put your tests in land.check"
    checkout = settings_files.checkout(context)
    if checkout and (others := detect.passed_over(checkout, toolchains)):
        yield (
            f"nothing is set up for {short_list(others)}: it is not committed, or shows no tests "
            "and has no lock file. Add its commands to `setup` and land.check"
        )
    agents_path = environment.inherited()["PATH"]
    has_check = context.settings.land.check or any(t.has_tests for t in toolchains)
    for toolchain in toolchains:
        yield from toolchain.notes
        if toolchain.check and not toolchain.has_tests:
            yield f"no tests were found for `{toolchain.check}` to run"
        if not (toolchain.check or has_check):
            yield f"{toolchain.evidence} shows no way to run the tests: put yours in land.check"
        if not shutil.which(toolchain.program, path=agents_path):
            user = "`setup`" if toolchain.setup else "land.check"
            yield f"{user} needs {toolchain.program}, which is not on PATH outside a virtualenv"
