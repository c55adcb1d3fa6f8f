"""The recipe for the default model: the body network first, then the chooser on top of it."""
