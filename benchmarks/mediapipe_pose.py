"""MediaPipe Pose on crops, for `speed.py`. It runs in an environment of its own, without deixis.

python mediapipe_pose.py CROPS.npz POSES.npz
"""

import sys
import time

import mediapipe
import numpy as np

COCO_ORDER = (0, 2, 5, 7, 8, 11, 12, 13, 14, 15, 16, 23, 24, 25, 26, 27, 28)

crops = np.load(sys.argv[1])["crops"]
poses, seconds = np.full((len(crops), 17, 3), np.nan), []
with mediapipe.solutions.pose.Pose(static_image_mode=True, model_complexity=1) as model:
    for crop, pose in zip(crops, poses, strict=True):
        start = time.perf_counter()
        found = model.process(crop).pose_landmarks
        seconds.append(time.perf_counter() - start)
        if found:
            pose[:] = [
                (each.x, each.y, each.visibility) for each in map(found.landmark.__getitem__, COCO_ORDER)
            ]
np.savez(sys.argv[2], poses=poses, seconds=seconds)
