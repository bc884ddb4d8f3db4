"""The tree sampler: one greedy answer and N samples per question, sharing all common work."""
