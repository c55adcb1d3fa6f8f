"""Labelled data: reading it, making it, and laying it out."""
