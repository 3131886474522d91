"""Adding, refreshing, retiring and restoring an agent that is on a host."""
