"""`Team.watch`: an overview of the team that stays current, and costs little while idle."""
