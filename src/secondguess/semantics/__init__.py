"""What helper models say about the answers: embeddings, NLI and similarity."""
