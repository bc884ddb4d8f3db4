"""From an answer to its claims: split, extract, align to tokens, and label."""
