from agenthome.agents.archive.save import *  # noqa: F403
