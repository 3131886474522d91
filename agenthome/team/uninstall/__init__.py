"""`uninstall`: retiring everyone, and taking out of a repo what agenthome has put there."""
