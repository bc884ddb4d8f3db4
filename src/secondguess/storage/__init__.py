"""This package stores work in files, and finds it again by keys and fingerprints."""
