from agenthome.sessions.process.as_agent import *  # noqa: F403
