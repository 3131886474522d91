"""Tasks as people write them: checklists, the JSON of other tools, and a forge's issues."""
