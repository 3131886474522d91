"""Finding out what a host has, and putting agenthome on it."""
