import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from deixis import Box, ModelError
from deixis.anatomy import JOINT
from deixis.models.yourefit.baselines import mean_heat, ray_heat
from deixis.models.yourefit.modeling.anchors import anchor_losses, decode
from deixis.models.yourefit.modeling.architecture import SIZES, Architecture
from deixis.models.yourefit.modeling.darknet import YOLOV3_VALUES, Darknet
from deixis.models.yourefit.modeling.fusion import SubQueries, attention_penalty
from deixis.models.yourefit.modeling.inputs import View
from deixis.models.yourefit.modeling.network import Network
from deixis.models.yourefit.modeling.text import Words
from deixis.models.yourefit.modeling.video_heads import TemporalHead
from deixis.models.yourefit.people import inpaint
from deixis.pointing.gesture.rays import make_ray
from deixis.results import Gesture
from deixis.training.yourefit.augmentation import Change


def test_the_papers_sizes():
    with torch.device("meta"):
        network = Network(Architecture(), 768)
        words = Words(torch.zeros(2, 20, 768), torch.ones(2, 20, dtype=torch.bool))
        fused = network.fuse(torch.zeros(2, 512, 512, 3), torch.zeros(2, 256, 256, 4), words)
        outputs, _ = network.predict(fused.features[None], as_clips=False)
    assert [tuple(each.shape[1:]) for each in (*fused, outputs)] == [
        (520, 32, 32),
        (3, 20),
        (1, 256, 256),
        (9, 5, 32, 32),
    ]
    backbone = [*network.pictures.stem.parameters(), *network.pictures.scales.parameters()]
    assert sum(value.numel() for value in backbone) == 40_584_928  # Darknet-53 without its classifier
    assert sum(value.numel() for value in network.saliency.parameters()) == 24_934_209  # MSI-Net


def test_yolov3_weights_are_read_in_darknets_order(tmp_path):
    # Each convolution of yolov3.cfg as (inputs, outputs, kernel). Those with 255 outputs have no batch norm.
    layers = [(3, 32, 3)]
    for width, blocks in ((64, 1), (128, 2), (256, 8), (512, 8), (1024, 4)):
        layers += [(width // 2, width, 3)] + [(width, width // 2, 1), (width // 2, width, 3)] * blocks
    for inputs, half in ((1024, 512), (768, 256), (384, 128)):
        layers += [(inputs, half, 1), (half, 2 * half, 3)] + [(2 * half, half, 1), (half, 2 * half, 3)] * 2
        layers += [(2 * half, 255, 1)] + [(half, half // 2, 1)] * (half > 128)
    path = tmp_path / "yolov3.weights"
    with path.open("wb") as file:
        file.write(np.array([0, 2, 0, 0, 0], "<i4").tobytes())
        for index, (inputs, outputs, kernel) in enumerate(layers):
            vectors = [index + 0.1] if outputs == 255 else index + np.array([0.1, 0.2, 0.3, 0.4])
            file.write(np.repeat(vectors, outputs).astype("<f4").tobytes())
            file.write(np.full(inputs * outputs * kernel**2, index, "<f4").tobytes())
    assert path.stat().st_size == 20 + 4 * YOLOV3_VALUES == 248_007_048

    with torch.device("meta"):
        darknet = Darknet(1, SIZES["paper"].blocks)
    darknet.to_empty(device="cpu").load_yolov3(path)
    for layer, index in (
        (darknet.stem, 0),
        (darknet.coarse_neck[-1], 56),
        (darknet.lateral, 59),
        (darknet.fine_neck[-1], 63),
    ):
        norm = layer.norm
        found = [
            each.unique().item() - index
            for each in (norm.bias, norm.weight, norm.running_mean, norm.running_var, layer.conv.weight)
        ]
        assert found == pytest.approx([0.1, 0.2, 0.3, 0.4, 0], abs=1e-4)
    path.write_bytes(b"\0" * 100)
    with pytest.raises(ModelError, match="248,007,048"):
        darknet.load_yolov3(path)


def test_minimising_the_anchor_losses_decodes_to_the_true_boxes():
    boxes = torch.tensor([(10.0, 70, 30, 100), (40, 8, 120, 90)])
    outputs = torch.zeros(2, 9, 5, 8, 8, requires_grad=True)
    optimiser = torch.optim.SGD([outputs], 0.15, momentum=0.8)
    for _ in range(200):
        optimiser.zero_grad()
        sum(anchor_losses(outputs, boxes).values()).backward()
        optimiser.step()
    decoded, chances = decode(outputs.detach())
    assert torch.allclose(decoded[range(2), chances.argmax(1)], boxes, atol=0.5)


def test_attention_falls_only_on_real_words():
    real = torch.tensor([[False, True, True, False], [False] * 4])
    fused, attention = SubQueries(8, 3)(torch.rand(2, 8, 4, 4), torch.rand(2, 4, 8), real)
    assert fused.isfinite().all()
    assert torch.allclose(attention[0, :, 1:3].sum(1), torch.ones(3))
    assert not attention[1].any()


@pytest.mark.parametrize(("words", "penalty"), [((0, 1, 2), 0), ((0, 0, 1), 2 + 1), ((0, 0, 0), 6 + 2)])
def test_the_attention_penalty(words, penalty):
    assert attention_penalty(torch.eye(3)[list(words)][None], torch.ones(1, 3)) == penalty


@pytest.mark.parametrize(
    ("kind", "reached"), [("frame", [1]), ("convlstm", [1, 2]), ("transformer", [0, 1, 2])]
)
def test_which_frames_a_video_head_lets_one_frame_reach(kind, reached):
    torch.manual_seed(0)
    head, frames = TemporalHead(kind, 6, 8, 3).eval(), torch.rand(1, 3, 6, 4, 4)
    changed = frames.clone()
    changed[0, 1] += 1
    assert (head(frames)[1] != head(changed)[1])[0].nonzero()[:, 0].tolist() == reached


@given(st.integers(100, 700), st.integers(100, 700), st.integers(0, 999))
def test_picture_fields_and_box_stay_together_under_augmentation(width, height, seed):
    box, size = Box(0.4 * width, 0.3 * height, 0.7 * width, 0.6 * height), (width, height)
    picture, poses = Image.new("RGB", size), np.zeros((1, 17, 3))
    picture.paste("white", box.pixels())
    poses[0, [JOINT["left_elbow"], JOINT["left_wrist"]]] = (
        (box.x1, box.centre[1], 1),
        (box.x2, box.centre[1], 1),
    )
    change = Change.draw(128, np.random.default_rng(seed))
    view = View(size, 128, change.warp)
    centre, fields = view.box_to_square(box).centre, view.affinity(poses)
    assert np.argwhere(view.pixels(picture).min(2) > 200).mean(0)[::-1] + 0.5 == pytest.approx(
        centre, abs=1.5
    )
    assert 2 * np.argwhere(fields.any(2)).mean(0)[::-1] + 1 == pytest.approx(centre, abs=3)
    assert fields.sum((0, 1)).argmax() == (2 if change.mirrored else 0)  # leftward or rightward
    plain = View(size, 128)
    assert plain.boxes_to_picture(np.array([plain.box_to_square(box)]))[0] == pytest.approx(box)


def test_inpainting_leaves_no_trace_and_keeps_the_rest():
    picture, mask = Image.new("RGB", (400, 300), (0, 120, 0)), np.zeros((300, 400), bool)
    picture.paste("red", (100, 50, 160, 250))
    picture.paste("blue", (300, 50, 340, 90))
    mask[50:250, 100:160] = True
    filled = np.asarray(inpaint(picture, mask))
    assert np.abs(filled[mask].astype(int) - (0, 120, 0)).max() < 12
    assert np.array_equal(filled[:, 200:], np.asarray(picture)[:, 200:])


def test_the_ray_baselines_heat():
    gesture = Gesture((100, 128), (make_ray("forearm", (50, 128), (100, 128), 0),), 1)
    boxes = np.array(
        [(196, 124, 204, 132), (196, 151, 204, 159), (20, 124, 28, 132)], float
    )  # 0, 15 and 180 degrees
    for degrees, expected in ((15, (1, 0.61, 0)), (30, (1, 0.88, 0))):
        assert mean_heat(ray_heat(gesture, degrees, (256, 256)), boxes, (256, 256)) == pytest.approx(
            expected, abs=0.03
        )
