"""`doctor`: finding what is wrong with a team, and repairing it."""
