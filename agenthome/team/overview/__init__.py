"""An overview of the team. `Team.watch` keeps one current, and costs little while idle."""
