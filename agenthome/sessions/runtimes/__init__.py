"""The programs that agents run in. No launch skips all permissions, or edits the user's config."""
