"""This package makes tables, figures and the report from a study's result files alone."""
