"""The commands. Importing a module here puts its commands in `define.COMMANDS`."""
# ruff: noqa: F401, I001

# The help lists the commands in this order.
from agenthome.cli.commands import team
from agenthome.cli.commands import task
from agenthome.cli.commands import gates
from agenthome.cli.commands import agent
from agenthome.cli.commands import settings
from agenthome.cli.commands import delivery
from agenthome.cli.commands import upkeep
from agenthome.cli.commands import front_ends
from agenthome.cli.commands import blueprint
from agenthome.cli.commands import host
