from agenthome.agents.workspace.included import *  # noqa: F403
