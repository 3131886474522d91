"""Showing other people's text, so that it stays text in a terminal and in Markdown."""

import re

# Control characters, those that reorder text, and stand-ins for bytes that are not UTF-8.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def printable(text: object, keep: str = "") -> str:
    """Spell out each character that would act rather than show, except those in `keep`."""

    def spell(match: re.Match[str]) -> str:
        character = match[0]
        if "\udc80" <= character <= "\udcff":
            return f"\\x{ord(character) - 0xDC00:02x}"
        return character if character in keep else ascii(character)[1:-1]

    return _UNSAFE.sub(spell, str(text))


def uncoloured(output: str) -> str:
    return _COLOURS.sub("", output)


def code(text: object) -> str:
    """A Markdown code span."""
    shown = printable(text)
    ticks = _longer_run(shown, 1)
    return f"{ticks} {shown} {ticks}" if "`" in shown else f"`{shown}`"


def block(text: str) -> str:
    """A Markdown code block."""
    shown = printable(text.strip("\n"), keep="\n\t")
    ticks = _longer_run(shown, 3)
    return f"{ticks}text\n{shown}\n{ticks}"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _longer_run(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
