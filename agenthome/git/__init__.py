"""Running git, and typed functions for the git commands that agenthome uses."""
