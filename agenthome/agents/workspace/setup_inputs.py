from agenthome.agents.workspace.setup import *  # noqa: F403
