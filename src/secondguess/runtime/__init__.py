"""What surrounds a job's work: its log, its threads, its GPUs and its progress bar."""
