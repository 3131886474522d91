"""An agent's life: add, list, refresh, reset, retire and restore."""
