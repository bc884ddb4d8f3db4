"""Fetching models and placing them on hardware, for every stage that runs one."""
