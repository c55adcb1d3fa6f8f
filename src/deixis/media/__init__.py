"""Files to upright RGB pictures."""
