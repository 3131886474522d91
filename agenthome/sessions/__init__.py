"""Starting and stopping agents in tmux."""
