"""Saving work: which files need it, and the tar that holds them. For archives and checkpoints."""
