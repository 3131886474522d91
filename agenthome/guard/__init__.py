"""Stopping an agent's accidents: git hooks, a wrapper around git, the fence and the write hook."""
