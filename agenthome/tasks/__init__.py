"""Assigning a task, waiting for it, and verifying what was delivered."""
