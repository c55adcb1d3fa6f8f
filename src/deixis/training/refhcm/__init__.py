"""RefHCM's three stages of training (section IV-D). `recipe` runs them, with the sizes in `presets`."""
