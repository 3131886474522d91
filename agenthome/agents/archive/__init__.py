"""Saving an agent's work before anything is removed, and deleting old archives."""
