"""A file for each kind of host: how to run a command there, and how to make a place to run it."""
