"""A Markdown checklist, as spec-kit, Kiro, OpenSpec or a person writes one."""

import re
from collections import defaultdict
from pathlib import Path

from agenthome.backlog import definition
from agenthome.backlog.lists import limits, markdown_blocks
from agenthome.backlog.lists.item import Item, Mark
from agenthome.backlog.lists.markdown_blocks import Box
from agenthome.errors import invalid_file, short_list
from agenthome.project.context import Context

_BOX = re.compile(r"^[ \t]*(?:[-*+]|\d+[.)])[ \t]+\[(.?)\]", re.MULTILINE)
_TICKS = ("x", "X", "✓", "✔", "✅", "☑")
# Such as `T001`, `US-12:`, `**1.1**`, `[A2]` or `Task 3.`
_LABEL = re.compile(
    r"(?P<open>\*\*|`|\[)?(?P<word>(?:Task|Step) )?"
    r"(?P<label>(?P<family>(?:[A-Z][A-Za-z]{,11}[-_]){,3}[A-Z]{,8})"
    r"(?P<number>\d{1,6})(?P<rest>(?:[.-]\d{1,6}){,9}[a-z]?))"
    r"(?P<end>[.:)]?(?P<close>\*\*|`|\])?[.:]?)(?: +[-\u2013\u2014:])?(?: +|$)"
)
_PARALLEL = re.compile(r"((?:\[[^]]{,30}\] *){,5}?)\[P\] *")
_DEPENDS = re.compile(r"\b(?:depends on|blocked by|after)\b([^)\n]{,200})", re.IGNORECASE)
_LEGEND = re.compile(r"\W*(status )?legend\W*", re.IGNORECASE)


def read(context: Context, text: str, path: Path) -> list[Item]:
    limits.check(text.count("\n"), "lines")
    marks = _BOX.findall(text)  # Parsing takes much longer.
    limits.check(len(marks), "items")
    definition.check_size(sum(not mark.strip() for mark in marks))
    boxes, strays = markdown_blocks.read(text, path)
    hint = "Start each task's line with `- [ ] `."
    if not boxes:
        raise invalid_file(path, "has no checklist", hint)
    if strays:
        context.warn(f"a box outside a list is no task, on line {short_list(strays)}. {hint}")
    items = _nested(boxes, [_item(*pair) for pair in zip(boxes, _labels(boxes), strict=True)])
    return _in_sequence(items)


def _labels(boxes: list[Box]) -> list[re.Match[str] | None]:
    """A first word such as `S3` or `2.5` is an id only if other items have one of its kind."""
    matches = [_LABEL.match(box.title) for box in boxes]
    families = defaultdict(list)
    for match in filter(None, matches):
        if match["family"] or match["word"] or match["rest"] or match["end"]:  # Not `3 tabs`.
            families[match["family"]].append(match)
    taken = set()
    for family, found in families.items():
        different = len({match["label"] for match in found})
        # Numbers start again in each section. A word that is mostly repeated is a tag, like `P1`.
        is_series = different > 1 and (not family or 2 * different > len(found))
        for match in found:
            if is_series or len(boxes) == 1 or re.match(r"0\d", match["number"]):
                taken.add(match)
    return [match if match in taken else None for match in matches]


def _item(box: Box, label: re.Match[str] | None) -> Item:
    title, text = box.title, box.text
    if label:
        still_open = label["open"] if label["open"] and not label["close"] else ""
        title = still_open + title[label.end() :]
    if not title:
        title, _, text = text.partition("\n")
    if (bold := re.fullmatch(r"\*\*([^*]+)\*\*", title)) is not None:
        title = bold[1]
    mark, reason = Mark.OPEN, ""
    if box.section and _LEGEND.fullmatch(box.section[-1]):
        mark, reason = Mark.PASSED_OVER, "it is in the legend"
    elif box.mark.startswith(_TICKS):
        mark, reason = Mark.DONE, "it is ticked"
    elif box.mark:
        mark, reason = Mark.PASSED_OVER, f"it is marked [{box.mark}]"
    elif re.fullmatch("~~.*~~", title):
        mark, reason = Mark.CANCELLED, "it is struck out"
    elif not title:
        mark, reason = Mark.PASSED_OVER, "it has no text"
    written = label["label"] if label else None
    return Item(
        label=written,
        title=title,
        text=text,
        section=box.section,
        mark=mark,
        reason=reason,
        is_optional=box.has_star,
    )


def _nested(boxes: list[Box], items: list[Item]) -> list[Item]:
    """`2.1` is a child of `2`, however it is indented. An ordered list's numbers are ids too."""
    latest: dict[str | None, int] = {}
    for index, (box, item) in enumerate(zip(boxes, items, strict=True)):
        label, parent = item.label, box.inside
        if label:
            parent = latest.get(label.rpartition(".")[0], parent)
        elif box.number is not None:
            outer = None if parent is None else items[parent].label
            label = f"{outer}.{box.number}" if outer else str(box.number)
        items[index], latest[label] = item.replace(label=label, parent=parent), index
    return items


def _in_sequence(items: list[Item]) -> list[Item]:
    """Each item follows the one before it. Neighbours that are marked `[P]` go together."""
    families = defaultdict(list)
    for index, item in enumerate(items):
        families[item.parent].append(index)
    for siblings in families.values():
        before: tuple[int, ...] = ()
        group: list[int] = []
        labels: set[str | None] = set()
        parallel_section = None
        for index in siblings:
            item = items[index]
            tags = _PARALLEL.match(item.title)
            if not (tags and item.section == parallel_section) or labels & _named_in(item):
                before, group, labels = tuple(group), [], set()
            group.append(index)
            labels.add(item.label)
            parallel_section = item.section if tags else None
            title = tags[1] + item.title[tags.end() :] if tags else item.title
            items[index] = item.replace(follows=before, title=title or item.title)
    return items


def _named_in(item: Item) -> set[str]:
    """The words of a remark such as `(depends on T012, T013)`."""
    remarks = " ".join(_DEPENDS.findall(f"{item.title}\n{item.text}"))
    return set(re.findall(r"\w+(?:[.-]\w+)*", remarks))
