"""This package finds words, sentences and the overlap of texts, in any script."""
