"""The lease: which paths an agent may change, and whether it has kept to them."""
