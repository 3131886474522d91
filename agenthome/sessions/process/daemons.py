from agenthome.sessions.process.tracking import *  # noqa: F403
