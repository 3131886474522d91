"""Blueprints: finding, loading and checking them."""
