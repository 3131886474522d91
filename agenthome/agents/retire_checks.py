from agenthome.agents.retire_local import *  # noqa: F403
