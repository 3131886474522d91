from agenthome.sessions.window import *  # noqa: F403
