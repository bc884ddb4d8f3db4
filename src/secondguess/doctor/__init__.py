"""Find what would stop a study, before its downloads and its time in the queue."""
