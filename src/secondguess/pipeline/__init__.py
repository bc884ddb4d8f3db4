"""Resolve a study and plan its jobs, without torch or the network."""
