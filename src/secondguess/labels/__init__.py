"""An answer's quality in [0, 1], against the best of its references."""
