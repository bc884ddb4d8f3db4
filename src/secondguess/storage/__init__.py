"""Files, shards, keys and fingerprints: how work is stored and found again."""
