"""The build's hook for the package's dependencies.

OpenCV is published under four names that all write to `cv2`, so installing a second breaks the first, as
it would in ComfyUI. A requirement cannot say "any of these". So a build that is made for an environment
which has one asks for that one.
"""

import os
import site
import sys
import sysconfig
from importlib.metadata import distributions

from hatchling.metadata.plugin.interface import MetadataHookInterface

HEADLESS = "opencv-python-headless"
OTHERS = ("opencv-python", "opencv-contrib-python", "opencv-contrib-python-headless")


def opencv_in(folders):
    names = {(each.name or "").lower().replace("_", "-") for each in distributions(path=folders)}
    return next((name for name in (HEADLESS, *OTHERS) if name in names), HEADLESS)


def host_folders():
    """Those that pip hides while it builds. uv builds elsewhere, but leaves the active environment named."""
    folders = [sysconfig.get_path("platlib")]
    if sys.prefix == sys.base_prefix:
        folders.append(site.getusersitepackages())
    elif "PIP_BUILD_TRACKER" not in os.environ and (active := os.environ.get("VIRTUAL_ENV")):
        folders.append(sysconfig.get_path("platlib", "venv", {"platbase": active}))
    return folders


class Dependencies(MetadataHookInterface):
    def update(self, metadata):
        opencv = opencv_in(host_folders())
        metadata["dependencies"] = [each.replace(HEADLESS, opencv) for each in self.config["dependencies"]]
