"""Confining an agent's commands with bubblewrap."""
