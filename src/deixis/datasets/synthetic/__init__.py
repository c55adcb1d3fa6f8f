"""Labels and pictures that are made by rule."""
