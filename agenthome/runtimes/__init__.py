"""The programs that agents run in. No built-in command skips a permission or trust prompt."""
