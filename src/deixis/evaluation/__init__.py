"""Metrics, benchmarks and their reports."""
