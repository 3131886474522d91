"""What an agent has on disk: its home and its worktree."""
