"""Which arms point, and where they put their target."""
