"""What shows that a merge works: `land.check`, on the merge and with parts of main put back."""
