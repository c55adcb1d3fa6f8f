"""Several pictures at once, and the networks on a device that is not the CPU."""

import gc
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace

import pytest
import torch
from devices import ELSEWHERE, Elsewhere, is_elsewhere
from PIL import ImageOps

import deixis
from deixis.apps.web.service import Service
from deixis.media.images import read_image
from deixis.runtime.batching import Batcher
from deixis.runtime.workers import in_workers
from deixis.samples import BAND, COFFEE, TWO_PEOPLE

EVERYTHING = {"pose": True, "parts": True, "caption": True}


def behind_a_slow_pass(then, most, *later):
    """The passes, and each later caller's future, if they all come while the network is busy."""
    passes, begun, over = [], threading.Event(), threading.Event()

    def run(items):
        passes.append(sorted(items))
        begun.set()
        over.wait()
        return then(items)

    batcher = Batcher(run, most, torch.device("cuda"))
    with ThreadPoolExecutor(1 + len(later)) as pool:
        pool.submit(batcher, [0])
        begun.wait()
        futures = [pool.submit(batcher, items) for items in later]
        while len(batcher._waiting) < sum(map(len, later)):
            time.sleep(0.001)
        over.set()
    return passes, futures


def test_callers_share_passes_and_each_gets_their_own_results():
    passes, futures = behind_a_slow_pass(lambda items: [-item for item in items], 4, [1, 2], [3], [4, 5, 6])
    assert [future.result() for future in futures] == [[-1, -2], [-3], [-4, -5, -6]]
    assert list(map(len, passes)) == [1, 4, 2]


def test_a_fault_in_a_pass_reaches_only_whoever_caused_it():
    _, futures = behind_a_slow_pass(lambda items: [1 / (item - 2) for item in items], 4, [1], [2])
    assert (futures[0].result(), type(futures[1].exception())) == ([-1], ZeroDivisionError)


def test_workers_keep_the_order_divide_the_threads_and_do_not_run_far_ahead():
    threads, both, drawn = torch.get_num_threads(), threading.Barrier(2), []

    def job(item):
        both.wait(10) if item < 2 else None
        return item, torch.get_num_threads()

    results = in_workers(job, (drawn.append(item) or item for item in range(1000)), 2)
    assert [next(results) for _ in range(3)] == [(item, max(1, threads // 2)) for item in range(3)]
    results.close()
    assert (len(drawn) < 10, torch.get_num_threads()) == (True, threads)


def assert_alike(found, expected):
    assert (found.box.iou(expected.box) > 0.97, found.score) == (
        True,
        pytest.approx(expected.score, abs=0.03),
    )
    assert abs(found.pose.xy - expected.pose.xy)[expected.pose.confidence > 0.8].max() < 5
    assert (found.parts.labels != expected.parts.labels).sum() < 0.04 * expected.parts.mask().sum()


def test_pictures_that_share_passes_are_answered_as_they_would_be_alone(compact, monkeypatch):
    pictures = [picture := read_image(TWO_PEOPLE), ImageOps.mirror(picture), picture]
    monkeypatch.setattr("deixis.runtime.batching.shares_passes", lambda _: True)
    shared, sizes = deixis.load(device="cpu"), []
    finder = shared.networks.people.spotter._detr._transformer
    finder.register_forward_pre_hook(lambda _, given: sizes.append(len(given[0])))

    def ask(picture, model=shared):
        return model.look(picture).find("the smiling woman", best=True, **EVERYTHING).matches[0]

    alone = [ask(picture, compact) for picture in pictures[:2]]
    for found, expected in zip(in_workers(ask, pictures, 3), [*alone, alone[0]], strict=True):
        assert_alike(found, expected)
    assert (sum(sizes), max(sizes) > 1) == (3, True)


@pytest.mark.slow
def test_no_tensor_is_left_on_the_wrong_device(monkeypatch):
    def ask(model):
        return model.look(TWO_PEOPLE).find("the smiling woman", **EVERYTHING).matches[0]

    expected = ask(deixis.load(device="cpu", precision="float32"))
    monkeypatch.setattr("deixis.runtime.packing._is_x86", lambda _: False)
    with Elsewhere() as device:
        assert_alike(ask(model := deixis.load(device=str(ELSEWHERE), precision="float32")), expected)
        assert model.look(COFFEE).point("that cup").matches  # which needs the detector of things
        with pytest.raises(AssertionError, match="two devices"):
            torch.ones(2, device=ELSEWHERE) + torch.ones(2)
    assert device.operations > 1000


@pytest.mark.slow
def test_a_host_can_move_every_weight_off_the_device_and_back(monkeypatch):
    def ask():
        (match,) = model.look(TWO_PEOPLE).find("the man in a dark coat", pose=True).matches
        return match.box, match.pose.keypoints.tolist(), model.look(TWO_PEOPLE)._mask_of(match.box).box

    def bytes_elsewhere():
        gc.collect()
        tensors = (each for each in gc.get_objects() if issubclass(type(each), torch.Tensor))
        return sum(each.nbytes for each in tensors if is_elsewhere(each))

    monkeypatch.setattr("deixis.runtime.packing._is_x86", lambda _: False)
    with Elsewhere():
        model = deixis.load(device=str(ELSEWHERE))
        weights, expected = torch.nn.ModuleList(model.torch_modules), ask()
        assert bytes_elsewhere() >= sum(each.nbytes for each in weights.parameters()) > 2**29
        weights.to(torch.device("cpu"))
        assert bytes_elsewhere() <= 2**25  # transformers' own cache of SAM's position codes
        weights.to(ELSEWHERE)
        assert ask() == expected


@pytest.mark.parametrize("shares_passes", [False, True])
def test_the_server_takes_photos_together_only_where_they_share_passes(compact, tmp_path, shares_passes):
    service = Service(SimpleNamespace(lanes=2, shares_passes=shares_passes, look=compact.look), tmp_path)
    both = threading.Barrier(2)

    def ask(photo):
        with service.scene(photo) as scene, suppress(threading.BrokenBarrierError):
            both.wait(10 if shares_passes else 0.2)
        return scene.picture.size

    assert list(in_workers(ask, [TWO_PEOPLE, BAND], 2)) == [(960, 480), (1024, 416)]
    assert both.broken != shares_passes
