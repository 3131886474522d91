"""Finding what a runtime asks, in the text of its screen."""

import re

_DIALOG_LINES = 16


def question_on(screen: str) -> str:
    """The last question on a screen, with the command that it is about."""
    lines = [line.strip(" │┃") for line in screen.splitlines() if re.search(r"\w", line)]
    for number in reversed(range(len(lines))[-_DIALOG_LINES:]):
        if question := re.match(r"[A-Z].{10,}?\?(?= |$)", lines[number]):
            # Codex puts a command below its question, and Gemini CLI above.
            below = [line for line in lines[number:] if line.startswith("$ ")]
            above = [line[2:] for line in lines[:number] if line.startswith("? ")]
            return " ".join([question[0], *above[-1:], *below[:1]])
    return "a dialog is open"
