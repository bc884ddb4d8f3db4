"""This package reads questions with stable ids, from the Hub or from a file."""
