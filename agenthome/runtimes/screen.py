"""Finding what a runtime asks, in the text of its screen."""

import re


def question_on(screen: str) -> str:
    """The last question on a screen, with the command that it is about, or else the top line."""
    lines = [line.strip(" │┃") for line in screen.splitlines() if re.search(r"\w", line)]
    for number in reversed(range(len(lines))):
        if question := re.match(r"[A-Z].{10,}?\?(?= |$)", lines[number]):
            # Codex puts a command below its question, and Gemini CLI above.
            below = [line for line in lines[number:] if line.startswith("$ ")]
            above = [line[2:] for line in lines[:number] if line.startswith("? ")]
            return " ".join([question[0], *above[-1:], *below[:1]])
    return lines[0] if lines else "a dialog"
