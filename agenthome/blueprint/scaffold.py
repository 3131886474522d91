"""Starting a blueprint in the project, as a copy of the built-in one."""

import shutil
from pathlib import Path

from agenthome.blueprint import catalog, native
from agenthome.errors import RefusedError
from agenthome.store import files, records, trash
from agenthome.store.site import Site


def new(site: Site, name: str) -> Path:
    import tomlkit

    folder = site.root / catalog.PROJECT / records.check_name(name, "a blueprint")
    if folder.exists():
        raise RefusedError("exists", f"{folder} already exists", "Edit it, or pick another name.")
    draft = folder.with_name(files.TEMPORARY + name)
    trash.discard(site.store, draft)
    shutil.copytree(catalog.builtin() / catalog.DEFAULT, draft, copy_function=shutil.copyfile)
    document = tomlkit.parse((draft / native.FILE).read_text(encoding="utf-8"))
    document["name"] = name
    files.write(draft / native.FILE, tomlkit.dumps(document))
    draft.rename(folder)
    return folder
