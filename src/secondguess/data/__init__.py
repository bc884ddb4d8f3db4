"""Questions with stable ids, from the Hub or from a file."""
