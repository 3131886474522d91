"""`agenthome mcp`: the methods of `Team`, as tools for an agent."""
