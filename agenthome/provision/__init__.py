"""An agent's life, from add to retire and back, as steps over one journal."""
