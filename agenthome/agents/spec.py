from agenthome.agents.add_plan import *  # noqa: F403
