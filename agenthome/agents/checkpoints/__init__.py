"""Listing checkpoints, and bringing one back. `saving/checkpoints/` takes them."""
