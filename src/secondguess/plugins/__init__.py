"""Load, call and digest a user's own functions: detectors, signals and labels alike."""
