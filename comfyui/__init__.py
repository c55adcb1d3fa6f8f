"""Copy or link this folder into ComfyUI's `custom_nodes`, after installing deixis into ComfyUI's Python."""

from deixis.apps.comfyui import NODE_CLASS_MAPPINGS, NODE_DISPLAY_NAME_MAPPINGS

__all__ = ["NODE_CLASS_MAPPINGS", "NODE_DISPLAY_NAME_MAPPINGS"]
