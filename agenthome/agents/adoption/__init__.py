"""`team adopt`: making an agent of a worktree that exists already."""
