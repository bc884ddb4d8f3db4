"""The `secondguess` command."""
