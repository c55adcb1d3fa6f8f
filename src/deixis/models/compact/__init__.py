"""The default model: the components that it names, and their weights."""

from pathlib import Path

SHIPPED = Path(__file__).with_name("shipped")
