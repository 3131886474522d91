from agenthome.sessions.supervisor.interactive import *  # noqa: F403
