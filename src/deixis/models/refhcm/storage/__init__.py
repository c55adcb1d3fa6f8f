"""Weights: where they are found, the authors' format, and our own."""
