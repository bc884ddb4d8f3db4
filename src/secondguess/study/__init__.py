"""Gather a study's own files from the shared work store, and check them."""
