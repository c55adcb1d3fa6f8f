"""Every model, behind one interface. Importing this package does not import torch."""

from deixis.models.answerer import Answerer
from deixis.models.interface import Model
from deixis.models.pipeline import Pipeline
from deixis.models.registry import default_digest, default_networks, download, identity_of, load
from deixis.models.scene import Scene

__all__ = [
    "Answerer",
    "Model",
    "Pipeline",
    "Scene",
    "default_digest",
    "default_networks",
    "download",
    "identity_of",
    "load",
]
