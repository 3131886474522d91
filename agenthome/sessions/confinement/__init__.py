"""What an agent may touch, and the sandboxes that hold it to that."""
