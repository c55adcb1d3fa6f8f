"""The second stage: the person classifier."""
