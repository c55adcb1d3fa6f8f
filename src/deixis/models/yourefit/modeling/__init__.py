"""The network of section 4.1 and the video heads of section 4.2."""
