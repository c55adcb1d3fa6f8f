"""Gestures in a stream of frames: when one is held, and what it means."""
