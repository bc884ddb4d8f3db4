"""What a run shows in the terminal: its plan, its progress, and its verdict or its failure."""
