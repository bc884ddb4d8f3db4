"""The labellers that run an NLI model or a language model."""
