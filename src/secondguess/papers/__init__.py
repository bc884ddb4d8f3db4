"""This package holds what belongs to one paper: its numbers, findings, tables and figures."""
