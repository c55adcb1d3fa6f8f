"""The dependencies that the demo does not reach, in real use. CI also runs it with their lowest versions."""

from pathlib import Path

import pytest
from PIL import Image, ImageDraw

import deixis
from deixis.backends.whisper import Listener
from deixis.samples import COFFEE, TWO_PEOPLE

pytestmark = pytest.mark.slow


def test_outlines_writing_and_tracking(tmp_path):
    model, photo = deixis.load(), Image.open(TWO_PEOPLE)
    cup = model.look(COFFEE).point("the cup", mask=True)
    assert deixis.export.to_cutout(cup).getpixel((290, 200))[3] == 255
    ImageDraw.Draw(photo).text((540, 260), "47", "white", font_size=80)
    answers = list(model.track([(0, photo), (0.04, photo)], "number 47", pose=True))
    assert [each.matches[0].box.x1 > 400 for each in answers] == [True, True]
    deixis.export.write("plot", tmp_path / "angles.png", answers)


def test_speech():
    assert "bottle" in " ".join(
        word.text for word in Listener().transcribe(Path(__file__).parents[1] / "pointing/speech.ogg")
    )
