"""Fit detectors on labelled answers or claims, never on the questions that they score."""
