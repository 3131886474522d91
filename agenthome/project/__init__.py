"""One team as a command sees it: its agents, tasks, settings and store."""
