"""Use detectors in a program, without the workflow."""
