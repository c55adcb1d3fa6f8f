"""One reader a data format."""
