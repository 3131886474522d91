"""`run`: working through the backlog. `decide` picks the next steps, and `loop` takes them."""
