"""The user's editor. As in git, the setting is a command for a shell."""

import os
import shutil
from collections.abc import Mapping

from agenthome.errors import InputError


def command(git_config: Mapping[str, str], otherwise: str, default: str = "") -> tuple[str, ...]:
    """The words to put before a path. `otherwise` ends a hint, with a way that needs no editor."""
    settings = (os.environ.get("VISUAL"), os.environ.get("EDITOR"), git_config.get("core.editor"))
    editor = next((text.strip() for text in settings if text and text.strip()), default)
    if not editor:
        hint = f"Set $VISUAL or $EDITOR, or {otherwise}."
        raise InputError("no_editor", "you have not chosen an editor", hint)
    if found := shutil.which(editor):  # A path with spaces needs no quotes here.
        return (os.path.abspath(found),)
    program = editor.split()[0]
    if set(program).isdisjoint("'\"\\$~=`(") and not shutil.which(program):
        hint = f"Correct $VISUAL or $EDITOR, or {otherwise}."
        raise InputError("no_editor", f"your editor, {editor}, was not found", hint)
    return ("sh", "-c", f'{editor} "$@"', "sh")
