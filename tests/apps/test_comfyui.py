"""The nodes, called as ComfyUI's documentation says that it calls them. ComfyUI itself is not run."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from deixis.samples import TWO_PEOPLE

FOLDER = Path(__file__).parents[2] / "comfyui"
NODES = runpy.run_path(FOLDER / "__init__.py")["NODE_CLASS_MAPPINGS"]


def call(name, **inputs):
    node = NODES[name]
    assert inputs.keys() == node.INPUT_TYPES()["required"].keys()
    with torch.inference_mode():
        outputs = getattr(node(), node.FUNCTION)(**inputs)
    outputs = outputs["result"] if isinstance(outputs, dict) else outputs
    assert type(outputs) is tuple
    for kind, value in zip(node.RETURN_TYPES, outputs, strict=True):
        if kind in ("IMAGE", "MASK"):
            assert (value.dtype, value.shape[1:]) == (
                torch.float32,
                (240, 480, 3)[: 3 if kind == "IMAGE" else 2],
            )
            assert 0 <= value.min() <= value.max() <= 1
    return outputs


@pytest.fixture(scope="module")
def photo():
    return torch.from_numpy(np.array(Image.open(TWO_PEOPLE).resize((480, 240))))[None] / 255


def test_the_example_workflow_runs(photo):
    workflow = json.loads(next(FOLDER.glob("example_workflows/*.json")).read_text())
    sources, outputs = {link[0]: link[1:3] for link in workflow["links"]}, {}
    for node in workflow["nodes"]:
        linked = {
            each["name"]: outputs[sources[each["link"]][0]][sources[each["link"]][1]]
            for each in node["inputs"]
        }
        if node["type"] in NODES:
            widgets = [name for name in NODES[node["type"]].INPUT_TYPES()["required"] if name not in linked]
            outputs[node["id"]] = call(
                node["type"], **linked, **dict(zip(widgets, node["widgets_values"], strict=True))
            )
            assert tuple(each["type"] for each in node["outputs"]) == NODES[node["type"]].RETURN_TYPES
        else:
            outputs[node["id"]] = (photo,)
    for picture in (outputs[4][0].sum(3), outputs[5][0]):  # the skeleton and the mask
        assert (picture[..., :220].any(), picture[..., 220:].any()) == (True, False)


def test_a_batch_with_transparency_and_a_picture_of_nobody(compact, photo):
    clear = torch.cat([photo, torch.zeros(1, 240, 480, 1)], 3)
    batch = torch.cat([torch.cat([photo, torch.ones(1, 240, 480, 1)], 3), clear])
    people, boxes, _, count = call("DeixisFind", model=compact, image=batch, phrase="the man", best=False)
    assert (count, boxes[0][0]["x"] > 200, boxes[1]) == (1, True, [])
    skeletons, keypoints = call("DeixisPose", people=people, xinsir=False)
    masks, _ = call("DeixisPartMask", people=people, parts="coat, pants")
    assert [[bool(each.any()) for each in batch] for batch in (skeletons, masks)] == [[True, False]] * 2
    assert [len(frame["people"]) for frame in keypoints] == [1, 0]
    assert [line[:8] for line in call("DeixisCaption", people=people)[0].split("\n")] == ["A person", ""]


def test_following_across_a_batch(compact, photo):
    frames = torch.cat([photo.roll(4 * step, 2) for step in range(3)])
    people, boxes, _, count = call("DeixisFollow", model=compact, image=frames, phrase="the woman", fps=24.0)
    assert (count, [frame[0]["x"] < 40 for frame in boxes]) == (3, [True] * 3)
    assert len(call("DeixisPose", people=people, xinsir=True)[1]) == 3
