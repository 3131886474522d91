from agenthome.sessions.process.project_hooks import *  # noqa: F403
