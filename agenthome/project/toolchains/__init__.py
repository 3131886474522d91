"""Recognising how a project is installed and tested, from its own files. Nothing is run."""
