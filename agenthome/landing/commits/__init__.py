"""The commits that agenthome makes for a project: their messages, authors and signatures."""
