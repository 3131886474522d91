"""The life of an agent on a host. A function whose name ends in `_there` runs on the host."""
