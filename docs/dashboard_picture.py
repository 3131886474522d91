"""Makes docs/dashboard.svg: the real dashboard, on a small team of scripted agents. Needs tmux.

python docs/dashboard_picture.py [FILE]
"""

import asyncio
import io
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import TerminalTheme

from agenthome import Team
from agenthome.cli.dashboard.app import Dashboard

PICTURE = Path(__file__).resolve().with_name("dashboard.svg")
FILES = {
    "src/cart.py": "def total(items):\n    return sum(item.price for item in items)\n",
    "src/search.py": "def find(words):\n    return []\n",
    "docs/index.md": "# Shop\n",
    "agent-lease.json": json.dumps({"allowed_write": ["src/", "tests/", "docs/"]}),
}
DISCOUNT = """printf '%s\\n' 'def total(items, discount=0):' \\
    '    price = sum(item.price for item in items)' '    return round(price * (1 - discount), 2)' \\
    > src/cart.py; git commit -qam Discounts"""
# Each agent's goal, and the script that stands in for it.
AGENTS = {
    "ana": ("Add discount codes to the cart", f"{DISCOUNT}; agenthome task done"),
    "bob": ("Take card payments", "agenthome task block --reason 'Which payment provider?'"),
    "cy": ("Add tax to the total", "echo '# tax' > src/cart.py; git commit -qam Tax; sleep 60"),
    "dee": ("Rank search results", "echo '# rank' >> src/search.py; sleep 60"),
    "eli": (
        "Describe the API",
        "echo API >> docs/index.md; git commit -qam API; agenthome task done",
    ),
}
STAND_IN = """#!/bin/sh
echo '{"type": "assistant", "session_id": "0", "message": {"content": []}}'
exec sh "$AGENTHOME_HOME/work.sh"
"""
COLOURS = [(40, 44, 52), (240, 113, 120), (152, 195, 121), (229, 192, 123)]
COLOURS += [(97, 175, 239), (198, 120, 221), (86, 182, 194), (220, 223, 228)]


def make_team(repo):
    for name, text in FILES.items():
        (repo / name).parent.mkdir(parents=True, exist_ok=True)
        (repo / name).write_text(text)
    start = "git init -qb main && git add . && git commit -qm Start"
    subprocess.run(start, shell=True, cwd=repo, check=True)
    team = Team.open(repo)
    for name, (goal, script) in AGENTS.items():
        (team.add(name).home / "work.sh").write_text(script)
        team.assign(name, goal)
    team.up(headless=True)
    team.wait(["ana", "eli"])
    team.verify("ana")
    team.land("eli")
    return team


async def take_picture(repo):
    app = Dashboard(str(repo))
    async with app.run_test(size=(108, 21)) as pilot:
        await pilot.pause(2)
        await pilot.press("down", "tab")
        await pilot.pause(2)
        return draw(app)


def draw(app):
    """Textual's own export has fixed colours, and links to a font on the web."""
    console = Console(width=app.size.width, record=True, file=io.StringIO(), force_terminal=True)
    console.print(app.screen._compositor.render_update(full=True, simplify=True))
    theme = TerminalTheme(COLOURS[0], COLOURS[-1], COLOURS)
    svg = console.export_svg(title="agenthome dashboard", theme=theme, unique_id="dashboard")
    svg = svg.replace("<svg ", '<svg xml:space="preserve" ', 1)
    return re.sub(r"(?s)@font-face \{.*?\}|<!--.*?-->", "", svg)


def main(picture=PICTURE):
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(HOME=folder, TMUX_TMPDIR=folder, GIT_CONFIG_NOSYSTEM="1")
        for name in ("TMUX", "NO_COLOR", "XDG_CONFIG_HOME", "XDG_STATE_HOME"):
            os.environ.pop(name, None)
        Path(folder, ".gitconfig").write_text("[user]\nname = Lead\nemail = lead@example.com\n")
        stand_in = Path(folder, "claude")
        stand_in.write_text(STAND_IN)
        stand_in.chmod(0o755)
        os.environ["PATH"] = f"{folder}{os.pathsep}{os.environ['PATH']}"
        team = make_team(Path(folder, "shop"))
        try:
            svg = asyncio.run(take_picture(Path(folder, "shop")))
        finally:
            team.down()
    lines = filter(None, map(str.rstrip, svg.splitlines()))
    Path(picture).write_text("".join(f"{line}\n" for line in lines))


if __name__ == "__main__":
    main(*sys.argv[1:])
