"""A back end is a source of answers. Each registers itself in `BACKENDS`."""
