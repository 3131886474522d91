"""The commands. Importing a module here puts its commands in `define.COMMANDS`."""
# ruff: noqa: F401, I001

# The help lists the commands in this order.
from agenthome.cli.commands import team, task, gates, agent, settings, delivery, upkeep
from agenthome.cli.commands import front_ends, blueprint, host
