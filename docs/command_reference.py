"""Makes docs/reference/commands.md from the commands' help texts.

python docs/command_reference.py
"""

import re
import textwrap
from pathlib import Path

import typer

from agenthome.cli.main import build

PAGE = Path(__file__).resolve().parent / "reference" / "commands.md"

# Every command, in the page's order, with the page that explains it.
SECTIONS = {
    "Every day": {
        "new": "[Starting a task](agents.md#new)",
        "status": "[Seeing what agents do](agents.md#status)",
        "land": "[Landing](landing.md)",
        "attach": "[Running agents](agents.md)",
        "open": "[Running agents](agents.md)",
        "diff": "[Review](landing.md#review)",
    },
    "Adding and retiring agents": {
        "team add": "[Homes](on-disk.md#homes)",
        "team create": "[Blueprints](settings.md#blueprints)",
        "team adopt": "[Adopting a worktree](agents.md#adopting-a-worktree)",
        "team list": "[Seeing what agents do](agents.md#status)",
        "team path": "[Homes](on-disk.md#homes)",
        "team refresh": "[Blueprints](settings.md#blueprints)",
        "team retire": "[Retiring](on-disk.md#retiring)",
        "team restore": "[Archives](on-disk.md#archives)",
        "checkpoints": "[Checkpoints](on-disk.md#checkpoints)",
        "rewind": "[Checkpoints](on-disk.md#checkpoints)",
    },
    "Running agents": {
        "team up": "[Running agents](agents.md)",
        "team down": "[Running agents](agents.md)",
        "team logs": "[Running agents](agents.md)",
        "send": "[Messages](agents.md#messages)",
        "exec": "[The environment](agents.md#the-environment)",
        "whoami": "[Who may do what](guard.md#who-may-do-what)",
    },
    "Tasks": {
        "task assign": "[Tasks](tasks.md#tasks)",
        "task done": "[Tasks](tasks.md#tasks)",
        "task block": "[Tasks](tasks.md#tasks)",
        "task wait": "[Tasks](tasks.md#tasks)",
        "task verify": "[Tasks](tasks.md#tasks)",
        "task cancel": "[Tasks](tasks.md#tasks)",
    },
    "Review and landing": {
        "review request": "[Review](landing.md#review)",
        "review approve": "[Review](landing.md#review)",
        "review reject": "[Review](landing.md#review)",
        "conflicts": "[Conflicts](landing.md#conflicts)",
        "sync": "[Conflicts](landing.md#conflicts)",
        "revert": "[Reverting](landing.md#reverting)",
        "submit": "[Pull requests](pull-requests.md)",
        "pull": "[Pull requests](pull-requests.md)",
    },
    "The backlog": {
        "task add": "[The backlog](tasks.md#the-backlog)",
        "task import": "[Task lists](tasks.md#task-lists)",
        "task list": "[The backlog](tasks.md#the-backlog)",
        "task show": "[The backlog](tasks.md#the-backlog)",
        "task retry": "[The backlog](tasks.md#the-backlog)",
        "task drop": "[The backlog](tasks.md#the-backlog)",
        "task close": "[The backlog](tasks.md#the-backlog)",
        "run": "[The run](tasks.md#the-run)",
        "report": "[The report](tasks.md#the-report)",
    },
    "Leases and secrets": {
        "lease init": "[The lease](guard.md#the-lease)",
        "lease check": "[The lease](guard.md#the-lease)",
        "lease reset": "[The lease](guard.md#the-lease)",
        "secret set": "[Secrets and access](confinement.md#secrets)",
        "secret list": "[Secrets and access](confinement.md#secrets)",
        "secret remove": "[Secrets and access](confinement.md#secrets)",
        "access": "[Secrets and access](confinement.md#secrets)",
    },
    "Setup and upkeep": {
        "init": "[Setting up a project](settings.md#projects)",
        "trust": "[Trust](settings.md#trust)",
        "events": "[Events](scripting.md#events)",
        "doctor": "[Doctor](on-disk.md#doctor)",
        "gc": "[On disk](on-disk.md)",
        "uninstall": "[Uninstalling](on-disk.md#uninstalling)",
        "spares fill": "[Spares](on-disk.md#spares)",
        "spares clear": "[Spares](on-disk.md#spares)",
    },
    "Blueprints": {
        "blueprint list": "[Blueprints](settings.md#blueprints)",
        "blueprint show": "[Blueprints](settings.md#blueprints)",
        "blueprint check": "[Blueprints](settings.md#blueprints)",
        "blueprint new": "[Blueprints](settings.md#blueprints)",
    },
    "Other machines": {
        "host list": "[Other machines](hosts.md)",
        "host setup": "[Other machines](hosts.md)",
        "host check": "[Other machines](hosts.md)",
        "host write-off": "[Other machines](hosts.md)",
    },
    "Front ends": {
        "dashboard": "[The dashboard](agents.md#the-dashboard)",
        "mcp": "[The MCP server](scripting.md#mcp)",
        "worktree-hook": "[`claude --worktree`](agents.md#claude---worktree)",
    },
}

OPENING = """\
<!-- Generated from the help texts by `python docs/command_reference.py`. Do not edit. -->

# Commands

Every command, with its arguments and options. `agenthome COMMAND --help` prints the same text.
[Scripting](scripting.md) covers what all commands share, such as exit codes and JSON keys, and the
[glossary](../glossary.md) explains the terms."""


def commands(group, prefix=""):
    """Each command below `group`, by its full name, such as `team add`."""
    found = {}
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            found |= commands(command, f"{prefix}{name} ")
        else:
            found[prefix + name] = command
    return found


def markdown(help_text):
    """Set flags as code, and escape whatever else Markdown would take for markup."""
    parts = re.split(r"(`[^`]+`|(?<![\w-])--[a-z][a-z-]*)", " ".join(help_text.split()))
    parts[::2] = [re.sub(r"[\\`*_<>\[\]&~#]", r"\\\g<0>", text) for text in parts[::2]]
    parts[1::2] = [f"`{code.strip('`')}`" for code in parts[1::2]]
    return "".join(parts)


def paragraph(text):
    """Wrap the text, and keep a line that starts with `-` or `1.` from becoming a list."""
    wrapped = textwrap.fill(text, 100, break_long_words=False, break_on_hyphens=False)
    return re.sub(r"^(\d+(?=[.)] )|(?=[-+] ))", r"\1\\", wrapped, flags=re.M)


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    escaped = ([cell.replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in escaped)


def link(name):
    return f"[`{name}`](#{name.replace(' ', '-')})"


def is_option(param):
    return param.param_type_name == "option"


def spelling(param):
    """The parameter as it is typed, such as `NAME` or `--base REF`."""
    if not is_option(param):
        return param.metavar or param.name.upper()
    flags = ", ".join(param.opts)
    return flags if param.is_flag else f"{flags} {param.metavar or param.name.upper()}"


def meaning(param):
    text = markdown(param.help or "")
    if is_option(param) and param.required:
        return f"{text} Required."
    if param.show_default and param.default is not False and param.default not in (None, ""):
        return f"{text} Default: `{param.default}`."
    return text


def parameter_table(heading, params):
    return table((heading, "Meaning"), [(f"`{spelling(p)}`", meaning(p)) for p in params])


def usage(name, params):
    optional = ["[OPTIONS]"] if any(is_option(p) and not p.required for p in params) else []
    spelled_out = [spelling(p) for p in params if p.required or not is_option(p)]
    return " ".join(["agenthome", name, *optional, *spelled_out])


def takes_json(command):
    return any("--json" in param.opts for param in command.params)


def shared_options(root, known):
    *others, last = [link(name) for name, command in known.items() if not takes_json(command)]
    yield "## Options for every command"
    yield paragraph(
        f"Every command takes `--help` (or `-h`). All except {', '.join(others)} and {last} also "
        "take `--json`, which prints the result as [JSON](scripting.md#json). The tables on this "
        "page leave those two options out."
    )
    yield "These options go directly after `agenthome`, as in `agenthome -C ../shop team list`:"
    yield parameter_table("Option", root.params)


def entry(name, command, see):
    params = [param for param in command.params if "--json" not in param.opts]
    yield f"### {name}"
    yield f"```text\n{usage(name, params)}\n```"
    yield from (paragraph(markdown(text)) for text in (command.help or "").split("\n\n"))
    if params:
        yield parameter_table("Argument or option", params)
    yield f"See {see}."


def render():
    root = typer.main.get_command(build())
    known = commands(root)
    listed = {name for section in SECTIONS.values() for name in section}
    if odd := sorted(listed ^ known.keys()):
        raise ValueError(f"add or remove these in SECTIONS, in docs/command_reference.py: {odd}")
    index = [(title, ", ".join(map(link, section))) for title, section in SECTIONS.items()]
    blocks = [OPENING, table(("Topic", "Commands"), index), *shared_options(root, known)]
    for title, section in SECTIONS.items():
        blocks.append(f"## {title}")
        for name, see in section.items():
            blocks += entry(name, known[name], see)
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
