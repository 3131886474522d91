"""`agenthome dashboard`: it shows `Team.watch`, and its keys call the other methods."""
