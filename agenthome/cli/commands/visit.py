"""The commands that take a person to an agent's window or worktree."""
