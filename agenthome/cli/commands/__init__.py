"""The commands. Importing a module here puts its commands in `define.COMMANDS`."""
