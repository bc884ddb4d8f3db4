"""Find a reference in an answer as a reader would, without a model."""
