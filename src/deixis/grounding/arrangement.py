"""Who or what is where among the others: the orders that they can be put in, and how any two are related."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from deixis.anatomy import HEAD, HIPS, JOINTS, KNEES, SHOULDERS
from deixis.geometry import Floats, areas, pairwise_gap, pairwise_inside, pairwise_iou, sigmoid
from deixis.grounding.layout import facing_camera
from deixis.perception import Candidates, People

_OPPOSITES = {"leftmost": "rightmost", "farthest": "nearest", "smallest": "largest", "shortest": "tallest",
              "narrowest": "widest", "lowest": "highest"}  # fmt: skip
_IN_BETWEEN = 0.2  # what each person who stands between two leaves of their being neighbours


@dataclass(frozen=True, eq=False)
class Arrangement:
    """The geometry of a table's rows. It reads people's joints only for what needs them."""

    table: Candidates
    size: tuple[int, int]

    @property
    def boxes(self) -> Floats:
        return self.table.corners

    @property
    def presence(self) -> Floats:
        return self.table.scores

    @cached_property
    def joints(self) -> Floats:
        """As `People.joints`. Things have none."""
        return (
            self.table.joints()
            if isinstance(self.table, People)
            else np.zeros((len(self.table), len(JOINTS), 3))
        )

    @cached_property
    def scale(self) -> Floats:
        return np.sqrt(areas(self.boxes)).clip(min=1)

    @cached_property
    def relative_scale(self) -> Floats:
        return np.asarray(self.scale / (self.scale * self.presence).max().clip(min=1e-3))

    @cached_property
    def certainty(self) -> Floats:
        """That each is counted as a person at all. An answer gives those from a half up, and no others."""
        return sigmoid(12 * (self.presence - 0.5))

    @cached_property
    def salience(self) -> Floats:
        """That a speaker counts each. They pass over people in the far background, but not small things."""
        if not isinstance(self.table, People):
            return self.certainty
        return np.asarray(self.certainty * np.clip(5 * self.relative_scale - 1.1, 0.05, 1))

    @cached_property
    def x(self) -> Floats:
        """Between the box's centre and the head's, since an outstretched arm moves only the one."""
        centre, visible = self.boxes[:, ::2].mean(1), self.joints[:, HEAD, 2]
        head = ((self.joints[:, HEAD, 0] * visible).sum(1) + 0.01 * centre) / (visible.sum(1) + 0.01)
        return np.asarray((centre + head) / 2)

    @cached_property
    def nearness(self) -> Floats:
        """To the camera. Lower is nearer; so is larger for people, who differ less in size than things."""
        by_size = np.log(self.scale) / 8 if isinstance(self.table, People) else 0
        return np.asarray(self.boxes[:, 3] / self.size[1] / 2 + by_size)

    @cached_property
    def facing(self) -> Floats:
        """The probability that each faces the camera, so that their left is the picture's right."""
        return facing_camera(self.boxes, self.joints)

    @cached_property
    def uprightness(self) -> Floats:
        """(people, 3), each about -1 to 1: of the thighs, the trunk and the box. Unseen joints give 0."""
        shoulders, hips, knees = (self.joints[:, pair] for pair in (SHOULDERS, HIPS, KNEES))
        trunk = (hips - shoulders).mean(1)
        length = np.linalg.norm(trunk[:, :2], axis=1).clip(min=1)
        thighs = ((knees - hips)[..., 1].max(1) / length).clip(0, 1) * 3 - 1.5
        width, height = (self.boxes[:, 2:] - self.boxes[:, :2]).clip(min=1).T
        return np.column_stack(
            [
                thighs * knees[..., 2].max(1),
                (4 * trunk[:, 1] / length - 3).clip(min=-2) * shoulders[..., 2].max(1),
                np.log(height / width).clip(-1, 1.5) - 0.4,
            ]
        )

    def measure(self, order: str) -> Floats | None:
        """More is more of `order`, on a scale where 0.02 can just be seen. None if place does not tell."""
        if " and " in order:  # towards a corner
            each = [values for one in order.split(" and ") if (values := self.measure(one)) is not None]
            return np.asarray(sum(values / (np.ptp(values) + 0.02) for values in each) / 2) if each else None
        if order == "rightmost":  # apart, since it alone needs joints
            return np.asarray(self.x / np.average(self.scale, weights=self.salience + 1e-6) / 2)
        if order in _OPPOSITES:
            values = self.measure(_OPPOSITES[order])
            return None if values is None else -values
        width, height = np.log((self.boxes[:, 2:] - self.boxes[:, :2]).clip(min=1)).T
        return {
            "nearest": self.nearness,
            "largest": np.log(self.scale) / 2,
            "tallest": height / 3 - self.boxes[:, 1] / self.size[1] / 2,
            "longest": np.maximum(width, height) / 3,
            "widest": width / 3,
            "highest": -self.boxes[:, 1::2].mean(1) / self.size[1],
        }.get(order)

    def relation(self, name: str, landmarks: "Arrangement") -> tuple[Floats, Floats]:
        """Two (people, landmarks) factors: that the relation holds, and how apt it is where several fit."""
        unit = np.minimum(self.scale[:, None], 2 * landmarks.scale)
        across = (self.x[:, None] - landmarks.x) / unit
        down = (self.boxes[:, 1::2].mean(1)[:, None] - landmarks.boxes[:, 1::2].mean(1)) / unit
        lead = self.nearness[:, None] - landmarks.nearness
        gap = pairwise_gap(self.boxes, landmarks.boxes) / unit
        neighbours = _IN_BETWEEN ** self._people_between(landmarks)
        close = 1 / (1 + gap**2 + across**2 / 4)
        level = 1 / (1 + (lead / 0.2) ** 2)
        holds, apt = {
            "left": (sigmoid(-12 * across), neighbours * close * level),
            "right": (sigmoid(12 * across), neighbours * close * level),
            "next to": (np.sqrt(neighbours / (1 + (gap / 3) ** 2)), np.sqrt(neighbours) * close * level**2),
            # One may also be behind another in a queue, which runs any way.
            "behind": (0.55 + 0.45 * sigmoid(-lead / 0.03), (0.2 + sigmoid(-lead / 0.03)) * close**2),
            "in front of": (0.55 + 0.45 * sigmoid(lead / 0.03), (0.2 + sigmoid(lead / 0.03)) * close**2),
            "above": (sigmoid(-8 * down), close**2),
            "under": (sigmoid(8 * down), close**2),
            "on": (
                sigmoid(6 * (landmarks.boxes[:, 3] - self.boxes[:, 3:]) / unit) / (1 + (4 * gap) ** 2),
                close,
            ),
            "in": ((2 * pairwise_inside(self.boxes, landmarks.boxes)).clip(max=1), np.ones_like(gap)),
            "with": (np.ones_like(gap), close**2 * level),
            "opposite": (np.ones_like(gap), 1 - 0.7 * close),
        }[name]
        distinct = pairwise_iou(self.boxes, landmarks.boxes) < 0.7  # nobody is beside themselves
        return holds * distinct, apt

    def distances(self, landmarks: "Arrangement") -> Floats:
        """(people, landmarks), on the scale of `measure`."""
        across, lead = self.x[:, None] - landmarks.x, self.nearness[:, None] - landmarks.nearness
        gap = pairwise_gap(self.boxes, landmarks.boxes)
        return np.asarray((np.abs(across) + gap) / max(self.size) + np.abs(lead) / 4)

    def _people_between(self, landmarks: "Arrangement") -> Floats:
        """(people, landmarks): how many who count stand between the two."""
        margin = 0.15 * self.scale[:, None, None]
        low, high = (ends(self.x[:, None], landmarks.x)[..., None] for ends in (np.minimum, np.maximum))
        peers = self.salience / (1 + ((self.nearness[:, None] - self.nearness) / 0.15) ** 4)
        return np.asarray((((self.x > low + margin) & (self.x < high - margin)) * peers[:, None]).sum(2))
