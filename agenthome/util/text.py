"""Text for people. Untrusted text is escaped, so that a terminal or Markdown only shows it."""

import re
from datetime import UTC, datetime

# Control characters, characters that reorder text, and surrogates for bytes that are not UTF-8.
_UNSAFE = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
_COLOURS = r"\x1b\[[0-9;?]*[A-Za-z]"


def printable(text: object, keep: str = "") -> str:
    """Replace each unsafe character with an escape sequence, except those in `keep`."""

    def escape(match: re.Match[str]) -> str:
        character = match[0]
        if "\udc80" <= character <= "\udcff":
            return f"\\x{ord(character) - 0xDC00:02x}"
        return character if character in keep else ascii(character)[1:-1]

    return re.sub(_UNSAFE, escape, str(text))


def uncoloured(output: str) -> str:
    return re.sub(_COLOURS, "", output)


def code(text: object) -> str:
    """A Markdown code span."""
    shown = printable(text)
    ticks = _enclosing_backticks(shown, 1)
    return f"{ticks} {shown} {ticks}" if "`" in shown else f"`{shown}`"


def block(text: str) -> str:
    """A Markdown code block."""
    shown = printable(text.strip("\n"), keep="\n\t")
    ticks = _enclosing_backticks(shown, 3)
    return f"{ticks}text\n{shown}\n{ticks}"


def slug(text: str, most: int = 24) -> str:
    """The first words of a text, in a form that suits a branch or a file name."""
    words = "-".join(re.findall("[a-z0-9]+", text[: 10 * most].lower()))
    return words if len(words) <= most else words[: most + 1].rsplit("-", 1)[0][:most]


def cut(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def now() -> str:
    """The time as it is stored. Such texts sort in the order of their times."""
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def duration(seconds: float) -> str:
    """The two largest units, such as `2h 5m`."""
    rest = max(0, int(seconds))
    parts: list[str] = []
    for size, unit in ((86400, "d"), (3600, "h"), (60, "m"), (1, "s")):
        number, rest = divmod(rest, size)
        if number or parts:
            parts.append(f"{number}{unit}")
    return " ".join(parts[:2]) or "0s"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _enclosing_backticks(text: str, minimum: int) -> str:
    return "`" * max([minimum, *(len(run) + 1 for run in re.findall("`+", text))])
