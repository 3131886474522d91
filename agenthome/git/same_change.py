from agenthome.git.merged_work import *  # noqa: F403
