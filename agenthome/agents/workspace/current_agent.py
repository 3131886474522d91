from agenthome.agents.workspace.home import *  # noqa: F403
