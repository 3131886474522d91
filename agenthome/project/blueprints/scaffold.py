"""Starting a blueprint in the project, as a copy of the built-in one."""

import shutil
from pathlib import Path

import tomlkit

from agenthome.errors import RefusedError
from agenthome.project.blueprints import formats, lookup
from agenthome.project.context import Context
from agenthome.project.store import records
from agenthome.util import files, trash


def new(context: Context, name: str) -> Path:
    folder = context.root / lookup.PROJECT / records.check_name(name, "a blueprint")
    if folder.exists():
        raise RefusedError("exists", f"{folder} already exists", "Edit it, or pick another name.")
    draft = folder.with_name(files.TEMPORARY_PREFIX + name)
    trash.discard(context.store, draft)
    shutil.copytree(lookup.builtin() / lookup.DEFAULT, draft, copy_function=shutil.copyfile)
    document = tomlkit.parse((draft / formats.OWN_FILE).read_text(encoding="utf-8"))
    document["name"] = name
    files.write(draft / formats.OWN_FILE, tomlkit.dumps(document))
    draft.rename(folder)
    return folder
