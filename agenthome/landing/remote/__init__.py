"""Delivering by pull request: `submit`, and `pull`, which follows what becomes of it."""
