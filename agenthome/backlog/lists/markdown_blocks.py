"""Finding the checkboxes in Markdown, each with its text and the headings above it."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, html_block, list_block
from markdown_it.tree import SyntaxTreeNode

from agenthome.errors import invalid_file
from agenthome.project.config.load import MAX_DEPTH

# Not a link such as `[x](url)`, nor a tag such as `[P]`.
_BOX = re.compile(
    r"\\?\[(?P<mark> {0,2}| ?[xX] ?|[^\w\s\]]\ufe0f?)\\?\](?!\()(?P<star>\\?\*(?= ))?"
)
_STRAY_BOX = re.compile(r"[\s#|>*\d.)+•\u2013-]{,40}(\[ \]|☐)")
_FRONT_MATTER = re.compile(r"\A\s*---\n[\w-]+:.*?\n---$", re.DOTALL | re.MULTILINE)
_NESTING = 2 * MAX_DEPTH  # A list and its item each count as a level.


@dataclass
class Box:
    mark: str
    """What is between the brackets."""
    has_star: bool
    title: str
    number: int | None
    """Its number, in an ordered list."""
    section: tuple[str, ...]
    inside: int | None
    """The index of the box that it is indented under."""
    lines: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return textwrap.dedent("\n".join(line.rstrip() for line in self.lines)).strip("\n")


@dataclass(frozen=True)
class _Bullet:
    """A list item that later ones may be indented under."""

    indent: int
    box: int | None
    title: str


def read(text: str, path: Path) -> tuple[list[Box], list[int]]:
    """Also returns the numbers of the lines that have an empty box outside of any list."""
    text = _FRONT_MATTER.sub(lambda match: "\n" * match[0].count("\n"), text)
    text = text.replace("\xa0", " ")  # Text that was pasted from a web page has these.
    parser = MarkdownIt("commonmark", {"maxNesting": _NESTING + 2})
    parser.disable(["code", "reference", "inline", "text_join"])
    parser.block.ruler.at("html_block", _comment, {"alt": ["paragraph", "blockquote"]})
    parser.block.ruler.at("list", _list, {"alt": ["paragraph", "blockquote"]})
    tokens = parser.parse(text)
    if any(token.level > _NESTING for token in tokens):
        raise invalid_file(path, f"is nested more than {MAX_DEPTH} levels deep")
    reader = _Reader(text.split("\n"))
    reader.read_page(SyntaxTreeNode(tokens))
    return reader.boxes, reader.strays


def _comment(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Other HTML, such as `<details>`, would hide the items on the lines below it."""
    is_comment = state.src.startswith("<!--", state.bMarks[start] + state.tShift[start])
    return is_comment and html_block(state, start, end, silent)


def _list(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A list that is indented too far is still a list, and neither code nor running text."""
    outer, state.listIndent = state.listIndent, -1
    found = list_block(state, start, end, silent)
    state.listIndent = outer
    return found


class _Reader:
    def __init__(self, lines: list[str]) -> None:
        self.boxes: list[Box] = []
        self.strays: list[int] = []
        self._lines = lines
        self._headings: list[tuple[str, str]] = []
        self._bullets: list[_Bullet] = []

    def read_page(self, page: SyntaxTreeNode) -> None:
        """Text that is not indented belongs to a box only if that is alone in its list."""
        alone: int | None = None
        for node in page.children:
            before = len(self.boxes)
            if node.type in ("heading", "hr"):
                alone, self._bullets = None, []
            if node.type == "heading":
                outer = [heading for heading in self._headings if heading[0] < node.tag]
                self._headings = [*outer, (node.tag, _content(node))]
            if node.type == "html_block":
                continue
            if alone is not None and not any(_box_in(item) for item in node.walk()):
                self.boxes[alone].lines += ["", *self._source(node)]
                self.strays += self._stray_boxes(node)
                continue
            self._read(node, None)
            if len(self.boxes) > before:
                alone = before if len(self.boxes) == before + 1 else None

    def _read(self, node: SyntaxTreeNode, owner: int | None) -> None:
        if node.type == "list_item":
            self._read_item(node)
        elif node.type in ("bullet_list", "ordered_list", "blockquote"):
            for child in node.children:
                self._read(child, owner)
        elif node.type != "html_block":
            self.strays += self._stray_boxes(node)
            if owner is not None:
                self._add_text(owner, node)

    def _read_item(self, node: SyntaxTreeNode) -> None:
        """Nesting goes by the indent, since people indent less than Markdown asks for."""
        line = self._source(node)[0].expandtabs(4)
        indent, found = len(line) - len(line.lstrip(" >")), _box_in(node)
        least = 2 if found else 1
        while self._bullets and indent < self._bullets[-1].indent + least:
            self._bullets.pop()
        owner = next((b.box for b in reversed(self._bullets) if b.box is not None), None)
        rest = node.children
        title, _, below = _content(rest[0]).partition("\n") if rest else ("", "", "")
        if found:
            groups = [bullet.title for bullet in self._bullets if owner is None]
            section = (*(heading for _, heading in self._headings), *groups)
            mark, title = found["mark"].strip(), title[found.end() :].strip()
            box = Box(mark, bool(found["star"]), title, _number(node), section, owner)
            if below:
                box.lines += self._source(rest[0])[-below.count("\n") - 1 :]
            self.strays += self._stray_boxes(rest[0], skip=1)
            owner, rest = len(self.boxes), rest[1:]
            self.boxes.append(box)
        self._bullets.append(_Bullet(indent, owner if found else None, title))
        for child in rest:
            self._read(child, owner)

    def _add_text(self, owner: int, node: SyntaxTreeNode) -> None:
        start, lines = _span(node)[0], self.boxes[owner].lines
        if start and not self._lines[start - 1].strip():
            lines.append("")
        lines += self._source(node)

    def _stray_boxes(self, node: SyntaxTreeNode, skip: int = 0) -> Iterator[int]:
        start, end = (0, 0) if node.type == "fence" else _span(node)
        return (n + 1 for n in range(start + skip, end) if _STRAY_BOX.match(self._lines[n]))

    def _source(self, node: SyntaxTreeNode) -> list[str]:
        return self._lines[slice(*_span(node))]


def _span(node: SyntaxTreeNode) -> tuple[int, int]:
    assert node.map
    return node.map


def _content(node: SyntaxTreeNode) -> str:
    return node.children[0].content if node.type in ("paragraph", "heading") else ""


def _box_in(node: SyntaxTreeNode) -> re.Match[str] | None:
    if node.type == "list_item" and node.children:
        return _BOX.match(_content(node.children[0]))
    return None


def _number(item: SyntaxTreeNode) -> int | None:
    return int(item.info) if item.info else None
