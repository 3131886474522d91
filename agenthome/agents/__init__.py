"""An agent's life: add, start, stop, refresh, reset, retire and restore."""
