"""Mergers and dispensers (section IV-B): text, coordinates and parsing maps, to tokens and back."""
