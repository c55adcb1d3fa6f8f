from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from deixis import Box, Gesture, Match, Model, Moment, Scene
from deixis.language.phrases import parse
from deixis.pointing.gesture.rays import make_ray
from deixis.pointing.video.holds import GestureWatcher
from deixis.results import Pointed


@pytest.fixture(scope="session")
def write_video():
    def write(path, pictures, times=None, *, rotation=0, sound=None, options=None):
        """`pictures` are RGB arrays, 10 a second unless `times` says otherwise; `sound` is 16 kHz mono."""
        with av.open(str(path), "w", options=options or {}) as container:
            stream = container.add_stream("mpeg4", rate=10)
            codec = stream.codec_context
            codec.height, codec.width = pictures[0].shape[:2]
            codec.time_base, codec.bit_rate = Fraction(1, 1000), 4_000_000
            if rotation:
                stream.set_display_rotation(rotation)
            coder = {"aac_coder": "twoloop"}  # FFmpeg 9's default never returns on speech.ogg
            audio = None if sound is None else container.add_stream("aac", 16_000, coder, layout="mono")
            for index, pixels in enumerate(pictures):
                frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
                frame.pts, frame.time_base = (
                    round(1000 * (times[index] if times else index / 10)),
                    Fraction(1, 1000),
                )
                container.mux(stream.encode(frame))
            container.mux(stream.encode(None))
            if audio:
                frame = av.AudioFrame.from_ndarray(sound.astype(np.float32)[None], "fltp", "mono")
                frame.sample_rate, frame.pts = 16_000, 0
                container.mux(audio.encode(frame))
                container.mux(audio.encode(None))
        return path

    return write


class Dots(Model):
    """Takes a white square for a fingertip, pointing from the top left corner at the square's own box."""

    name = "dots"

    @staticmethod
    def frame(x=None):
        pixels = np.zeros((96, 128, 3), np.uint8)
        if x is not None:
            pixels[64:80, x : x + 16] = 255
        return pixels

    def _look(self, picture, path):
        return _DotScene(self, picture, path)

    def _watcher(self, phrases, best):
        return _DotWatcher(phrases, best)


def _referent(picture: Image.Image):
    bounds = picture.convert("L").point(lambda value: 255 * (value > 128)).getbbox()
    if bounds is None:
        return Pointed()
    box = Box(*bounds)
    return Pointed((Match(box, 0.9),), Gesture(box.centre, (make_ray("eye", (0, 0), box.centre, 0),), 0.9))


class _DotScene(Scene):
    def _point(self, phrase, best):
        return _referent(self.picture)


class _DotWatcher(GestureWatcher):
    def _read(self, time, picture):
        gesture = _referent(picture).gesture
        return [gesture] if gesture else [], picture

    def _moment(self, hold):
        time, (_, picture) = hold.middle
        text = self._phrases(hold.start, hold.end)
        referent = _referent(picture)
        return Moment(
            start=hold.start,
            end=hold.end,
            time=time,
            text=text,
            parse=parse(text).parse,
            picture=picture,
            matches=referent.matches,
            gesture=referent.gesture,
        )


@pytest.fixture
def dots():
    return Dots()
