"""Running commands as an agent, and finding and stopping its processes."""
