"""The tree sampler runs a local transformers model."""
