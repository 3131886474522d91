"""Running agents in tmux: starting, watching, messaging and stopping them."""
