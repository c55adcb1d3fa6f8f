"""Work that nobody wants stops at the next frame or pass."""

import pytest
import torch
from PIL import Image

from deixis import InputError
from deixis.cancellation import CancelledError, cancelled_when, checkpoint
from deixis.media.video import Span, numbered_frames, read_frames
from deixis.media.video_writer import writing_video
from deixis.runtime.batching import Batcher

PAIRS = [(second, Image.new("RGB", (16, 16))) for second in range(5)]


@pytest.fixture(params=["file", "pairs"])
def frames(request, tmp_path):
    with writing_video(tmp_path / "a.mp4") as writer:
        for pair in PAIRS:
            writer.add(*pair)
    if request.param == "file":
        return lambda span: read_frames(tmp_path / "a.mp4", span=span)
    return lambda span: numbered_frames(PAIRS, span)


def test_even_frames_that_are_skipped_are_checked(frames):
    replies = iter([False, False, True])
    with pytest.raises(CancelledError), cancelled_when(lambda: next(replies)):
        next(frames(Span(4)))
    checkpoint()  # the check ends with its block


def test_a_span_between_two_frames_is_an_error(frames):
    with pytest.raises(InputError, match=r"no frame from 1\.2 to 1\.8 s: the next is at 2\.00"):
        list(frames(Span(1.2, 1.8)))


def test_no_pass_begins_once_the_work_is_cancelled():
    passes = []
    batcher = Batcher(lambda items: passes.append(items) or items, 2, torch.device("cpu"))
    with pytest.raises(CancelledError), cancelled_when(lambda: bool(passes)):
        batcher([1, 2, 3, 4])
    assert passes == [[1, 2]]
