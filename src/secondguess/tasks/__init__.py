"""A task says what a model is asked to do. Each file registers one in `TASKS`."""
