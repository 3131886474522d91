from agenthome.agents.workspace.health import *  # noqa: F403
