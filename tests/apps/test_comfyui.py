"""The nodes, called as ComfyUI's documentation says that it calls them. ComfyUI itself is not run."""

import json
import runpy
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from PIL import Image

from deixis.samples import TWO_PEOPLE

FOLDER = Path(__file__).parents[2] / "comfyui"
NODES = runpy.run_path(FOLDER / "__init__.py")["NODE_CLASS_MAPPINGS"]


def call(name, size=(240, 480), **inputs):
    node = NODES[name]
    required, optional = node.INPUT_TYPES().values()
    assert inputs.keys() - optional == required.keys()
    with torch.inference_mode():
        outputs = getattr(node(), node.FUNCTION)(**inputs)
    outputs = outputs["result"] if isinstance(outputs, dict) else outputs
    assert type(outputs) is tuple
    for kind, value in zip(node.RETURN_TYPES, outputs, strict=True):
        if kind in ("IMAGE", "MASK"):
            assert (value.dtype, value.shape[1:]) == (
                torch.float32,
                (*size, 3)[: 3 if kind == "IMAGE" else 2],
            )
            assert 0 <= value.min() <= value.max() <= 1
    return outputs


@pytest.fixture(scope="module")
def photo():
    return torch.from_numpy(np.array(Image.open(TWO_PEOPLE).resize((480, 240))))[None] / 255


def test_the_example_workflow_runs(compact, monkeypatch):
    monkeypatch.setattr("deixis.apps.comfyui.host.load", lambda *_, **__: compact)
    workflow = json.loads(next(FOLDER.glob("example_workflows/*.json")).read_text())
    sources, outputs = {link[0]: link[1:3] for link in workflow["links"]}, {}
    for node in workflow["nodes"]:
        linked = {
            each["name"]: outputs[sources[each["link"]][0]][sources[each["link"]][1]]
            for each in node["inputs"]
        }
        if node["type"] in NODES:
            widgets = [
                name
                for group in NODES[node["type"]].INPUT_TYPES().values()
                for name in group
                if name not in linked
            ]
            outputs[node["id"]] = call(
                node["type"], (480, 960), **linked, **dict(zip(widgets, node["widgets_values"], strict=True))
            )
            assert tuple(each["type"] for each in node["outputs"]) == NODES[node["type"]].RETURN_TYPES
    for picture in (outputs[4][0].sum(3), outputs[5][0]):  # the skeleton and the mask
        assert (picture[..., :440].any(), picture[..., 440:].any()) == (True, False)


def test_a_batch_with_transparency_and_a_picture_of_nobody(compact, photo):
    clear = torch.cat([photo, torch.zeros(1, 240, 480, 1)], 3)
    batch = torch.cat([torch.cat([photo, torch.ones(1, 240, 480, 1)], 3), clear])
    people, boxes, _, count = call("DeixisFind", model=compact, image=batch, phrase="the man", best=False)
    assert (count, boxes[0][0]["x"] > 200, boxes[1]) == (1, True, [])
    skeletons, keypoints = call("DeixisPose", people=people, xinsir=False)
    masks, _, _ = call("DeixisPartMask", people=people, parts="coat, pants")
    assert [[bool(each.any()) for each in batch] for batch in (skeletons, masks)] == [[True, False]] * 2
    assert [len(frame["people"]) for frame in keypoints] == [1, 0]
    assert [line[:8] for line in call("DeixisCaption", people=people)[0].split("\n")] == ["A person", ""]


def test_later_nodes_do_not_look_at_a_picture_again(compact, photo, monkeypatch):
    monkeypatch.setattr("deixis.apps.comfyui.nodes._KEPT_SCENES", 1)
    people = call("DeixisFind", model=compact, image=torch.cat([photo] * 2), phrase="the man", best=False)[0]
    looks, look = [], compact.look
    monkeypatch.setattr(compact, "look", lambda picture: looks.append(picture) or look(picture))
    kept, dropped = call("DeixisPose", people=people, xinsir=False)[1]
    assert (len(looks), len(kept["people"]), kept) == (1, 1, dropped)


def test_following_across_a_batch(compact, photo):
    frames = torch.cat([photo.roll(4 * step, 2) for step in range(3)])
    people, boxes, _, count = call("DeixisFollow", model=compact, image=frames, phrase="the woman", fps=24.0)
    assert (count, [frame[0]["x"] < 40 for frame in boxes]) == (3, [True] * 3)
    assert len(call("DeixisPose", people=people, xinsir=True)[1]) == 3


def test_several_people_have_ids_and_one_can_be_picked(compact, photo):
    frames = torch.cat([photo, photo])
    people, boxes, _, _ = call("DeixisFollow", model=compact, image=frames, phrase="everyone", fps=24.0)
    assert [[box["id"] for box in frame] for frame in boxes] == [[1, 2], [1, 2]]
    (person,) = call("DeixisPose", people=people, xinsir=False, id=2)[1][0]["people"]
    assert (person["person_id"], person["face_keypoints_2d"], len(person["hand_left_keypoints_2d"])) == (
        [2],
        [0] * 210,
        63,
    )
    plain, grown = (call("DeixisPartMask", people=people, parts="", id=2, grow=grow)[0] for grow in (0, 4))
    assert (plain[..., :220].any(), 0 < plain.sum() < grown.sum()) == (False, True)


@pytest.fixture
def comfy(compact, monkeypatch):
    """ComfyUI's modules, with `load` in place of ours."""
    comfy = Mock(load=Mock(return_value=compact))
    for name in ("model_management", "model_patcher", "utils"):
        monkeypatch.setitem(sys.modules, f"comfy.{name}", getattr(comfy, name))
    monkeypatch.setattr("deixis.apps.comfyui.host.load", comfy.load)
    monkeypatch.setattr("deixis.apps.comfyui.host.choose_device", torch.device)
    monkeypatch.setattr("deixis.apps.comfyui.host._PATCHERS", {})
    return comfy


@pytest.mark.parametrize(
    ("host", "chosen", "used"),
    [
        ("cpu", "auto", "cpu"),
        ("mps", "auto", "cpu"),
        ("mps", "mps", "mps"),
        ("cuda:1", "auto", "cuda:1"),
        ("cuda:1", "cuda", "cuda:1"),
        ("cuda:1", "cpu", "cpu"),
    ],
)
def test_the_host_s_device_is_used_and_room_is_made_on_it(comfy, host, chosen, used):
    comfy.model_management.get_torch_device.return_value = torch.device(host)
    call("DeixisLoadModel", model="compact", device=chosen)
    freed = [str(each.args[1]) for each in comfy.model_management.free_memory.call_args_list]
    assert (comfy.load.call_args.kwargs["device"], freed) == (used, [used] * (used != "cpu"))


def test_every_node_has_the_host_bring_the_weights_back(comfy, compact, photo):
    manager, patcher = comfy.model_management, comfy.model_patcher.ModelPatcher
    manager.get_torch_device.return_value = torch.device("cuda:0")
    (model,) = call("DeixisLoadModel", model="compact", device="auto")
    assert list(patcher.call_args.args[0]) == compact.torch_modules
    people = call("DeixisFind", model=model, image=photo, phrase="the man", best=False)[0]
    call("DeixisFollow", model=model, image=photo, phrase="the man", fps=24.0)
    call("DeixisPose", people=people, xinsir=False)
    assert [each.args for each in manager.load_models_gpu.call_args_list] == [([patcher.return_value],)] * 4
    assert patcher.return_value.model.to.call_count == 4  # which --novram leaves to us


def test_progress_is_shown_and_interrupts_are_obeyed(comfy, compact, photo):
    manager, utils = comfy.model_management, comfy.utils

    def interrupt_after_one():
        if utils.ProgressBar.return_value.update.called:
            raise KeyboardInterrupt

    manager.throw_exception_if_processing_interrupted.side_effect = interrupt_after_one
    with pytest.raises(KeyboardInterrupt):
        call("DeixisFind", model=compact, image=torch.cat([photo] * 5), phrase="everyone", best=False)
    assert (utils.ProgressBar.call_args.args, utils.ProgressBar().update.call_count) == ((5,), 1)
