"""Running things as an agent: its environment, hooks, tmux, the sandbox and access checks."""
