from agenthome.agents.summary import *  # noqa: F403
