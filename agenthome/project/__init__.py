"""Commands about the project as a whole: `init`, `doctor`, `lease init` and `lease check`."""
