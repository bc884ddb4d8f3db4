"""Pack a finished study for a reviewer, and rebuild its tables from its scores."""
