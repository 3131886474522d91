"""The command line: parse, call `Team`, render."""
