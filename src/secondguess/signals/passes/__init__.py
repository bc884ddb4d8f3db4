"""This package runs further passes of the answering model, and needs torch."""
