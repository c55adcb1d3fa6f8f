"""Answers in other tools' formats, one module each.

>>> deixis.export.write("controlnet", "pose.png", answer)
>>> deixis.export.write("csv", "joints.csv", model.track("match.mp4", "the goalkeeper", pose=True))
"""

from deixis.export.angles import joint_angles, signed_angles
from deixis.export.controlnet import draw_controlnet
from deixis.export.exports import Export, write
from deixis.export.formats import FORMATS
from deixis.export.masks import to_cutout, to_labels, to_mask
from deixis.export.openpose import to_openpose
from deixis.export.supervision import to_detections, to_key_points

__all__ = [
    "FORMATS",
    "Export",
    "draw_controlnet",
    "joint_angles",
    "signed_angles",
    "to_cutout",
    "to_detections",
    "to_key_points",
    "to_labels",
    "to_mask",
    "to_openpose",
    "write",
]
