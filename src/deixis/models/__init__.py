"""Every model, behind one interface. Importing this package does not import torch."""

from deixis.models.interface import Model, Scene
from deixis.models.registry import load

__all__ = ["Model", "Scene", "load"]
