"""Pointing with the default model: gestures from the body network, objects from the detector."""
