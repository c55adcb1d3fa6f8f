"""One training loop, and one recipe a model."""
