"""`task import FILE`: choosing the reader by the file's extension."""

from pathlib import Path

from agenthome.backlog import add_tasks, definition
from agenthome.backlog.lists import import_list, json_lists
from agenthome.project.config import load
from agenthome.project.context import Context
from agenthome.results.imports import Imported

_MAX_BYTES = 8 << 20
_MARKDOWN = (".md", ".markdown", ".mdx")
_JSON = (".json", ".jsonl", ".ndjson")


def import_file(context: Context, path: Path, *, dry_run: bool) -> Imported:
    """A file with any other extension is TOML."""
    add_tasks.require_allowed(context)
    text, suffix = load.read_text(path, _MAX_BYTES), path.suffix.lower()
    if suffix in _MARKDOWN:
        from agenthome.backlog.lists import markdown

        items = markdown.read(context, text, path)
    elif suffix in _JSON:
        lists = json_lists.lists_in(text, path)
        entries = [entry for part in lists.values() for entry in part]
        if json_lists.has_our_shape(entries):
            return add_tasks.add_rows(
                context, definition.rows(entries, path), path, dry_run=dry_run
            )
        items = json_lists.read(context, lists, path)
    else:
        return add_tasks.add_rows(context, definition.read_toml(text, path), path, dry_run=dry_run)
    return import_list.import_items(context, items, path, dry_run=dry_run)
