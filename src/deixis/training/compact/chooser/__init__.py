"""The last stage: the grounding head, on top of the other networks."""
