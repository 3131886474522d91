"""What shows that a merge works: `land.check`, run with the work's tests and with main's."""
