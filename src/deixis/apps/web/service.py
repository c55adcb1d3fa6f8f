"""One model shared by all clients, and the files made from its answers."""

import hashlib
import math
import shutil
import tempfile
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from deixis import export
from deixis.cancellation import checking, checkpoint
from deixis.errors import InputError
from deixis.export.sinks import write_all
from deixis.io.files import open_input, read_json_lines, writing_text
from deixis.language.checking import check_phrase
from deixis.media.images import decode_image
from deixis.media.video import WHOLE, Span, frame_times, is_video, read_frames
from deixis.models import Model, Pipeline, Scene
from deixis.results import Answer, ClipAnswer, Details, FrameAnswer, PointAnswer

MAX_UPLOAD = 100 * 2**20
"""In bytes."""
MAX_CLIP_SECONDS, MAX_CLIP_FRAMES = 120, 7200
KEPT_SECONDS = 3600

_KEPT_SCENES, _KEPT_PIXELS = 16, 200_000_000
_FOR_A_CLIP = {"controlnet": ".mp4", "mask": ".mp4", "cutout": ".webm", "cihp": "", "yolo": ""}


class Service:
    """Questions on photos take turns, and so do those on clips, so that a long clip holds up no photo.

    Where the model's passes can be shared, several photos have their turn at once.
    """

    def __init__(self, model: Model, folder: Path) -> None:
        self.model, self.folder = model, folder
        self.stopping = threading.Event()
        """Set when the server stops, which cancels all work."""
        self._scenes: OrderedDict[bytes, Scene] = OrderedDict()
        self._photo_turn = threading.Semaphore(model.lanes if model.shares_passes else 1)
        self._clip_turn, self._keeping = threading.Lock(), threading.Lock()

    @contextmanager
    def scene(self, photo: Path) -> Iterator[Scene]:
        """Known by the file's content, so a second question is quick whoever asks it, and never mixed up."""
        with self._named(photo), open_input(photo) as stream, self._photo_turn:
            key = hashlib.sha256(stream.read()).digest()
            stream.seek(0)
            scene = self._scenes.get(key) or self.model.look(decode_image(stream, "the photo"))
            with self._keeping:
                self._scenes[key] = scene
                self._scenes.move_to_end(key)
                while len(self._scenes) > _KEPT_SCENES or self._pixels_kept() > _KEPT_PIXELS:
                    self._scenes.popitem(last=False)
            yield scene

    def point_clip(
        self, clip: Path, text: str | None, *, best: bool = False, mask: bool = False
    ) -> ClipAnswer:
        with self._named(clip), self._clip_turn:
            _check_length(clip)
            return replace(self.model.point_clip(clip, text, best=best, mask=mask), image=None)

    def track(
        self,
        clip: Path,
        text: str,
        out: Path,
        details: Details,
        span: Span = WHOLE,
        on_frame: Callable[[int, int], object] = lambda done, total: None,
    ) -> "Tracked":
        """Write the answers to `out`, one frame a line.

        `on_frame` gets the frames answered, and the total, whenever a frame is read or answered.
        """
        check_phrase(text)
        start, end = (each if math.isfinite(each) else None for each in (span.start, span.end))
        with self._named(clip), self._clip_turn, writing_text(out) as lines:
            total = _check_length(clip, span)
            answers = self.model.track(
                clip,
                text,
                pose=details.pose,
                parts=details.parts,
                things=details.things,
                start=start,
                end=end,
            )
            done = 0
            with checking(lambda: on_frame(done, total)):
                for answer in answers:
                    print(replace(answer, image=None).to_json(), file=lines)
                    done += 1
                    checkpoint()
        return Tracked(clip, out, span)

    def names_a_thing(self, text: str) -> bool:
        """Such as "this mug", which is for pointing."""
        return isinstance(self.model, Pipeline) and self.model.names_a_thing(check_phrase(text))

    def length_of(self, clip: Path) -> int:
        """In frames, if the server takes it."""
        with self._named(clip):
            return _check_length(clip)

    def fresh_folder(self) -> Path:
        """For one result. It also clears away those that nobody can still be using."""
        results = self.folder / "results"
        results.mkdir(exist_ok=True)
        for old in results.iterdir():
            if time.time() - int(old.name.partition("-")[0]) > 2 * KEPT_SECONDS:
                shutil.rmtree(old, ignore_errors=True)
        return Path(tempfile.mkdtemp(prefix=f"{int(time.time())}-", dir=results))

    def _pixels_kept(self) -> int:
        return sum(scene.picture.width * scene.picture.height for scene in self._scenes.values())

    @contextmanager
    def _named(self, upload: Path) -> Iterator[None]:
        """Keep the server's paths out of messages."""
        try:
            yield
        except InputError as error:
            raise InputError(str(error).replace(str(upload), "the file")) from None


@dataclass(frozen=True)
class Tracked:
    """A clip, and the file of its answers."""

    clip: Path
    answers: Path
    span: Span

    def frames(self) -> Iterator[FrameAnswer]:
        """With their pictures again."""
        for frame, (_, fields) in zip(
            read_frames(self.clip, span=self.span), read_json_lines(self.answers), strict=True
        ):
            yield replace(FrameAnswer.from_dict(fields), picture=frame.picture, image=str(self.clip))

    def export(self, format: str, stem: Path) -> Path:
        """As a video or one file where the format allows, and else as a zip of a file for each frame."""
        name = export.Export.of(format, stem).format
        suffix = _FOR_A_CLIP.get(name, export.FORMATS[name].suffix)
        path = stem.with_name(stem.name + suffix)
        # Only a video needs the clip's path, for its sound. Elsewhere that would be written down.
        export.write(
            format, path, (each if is_video(path) else replace(each, image=None) for each in self.frames())
        )
        return Path(shutil.make_archive(str(path), "zip", path)) if path.is_dir() else path


def export_still(answer: Answer, format: str, stem: Path, photo: str) -> Path:
    """`stem` is the file's path without its suffix, and `photo` the name by which the client knows that."""
    suffix = export.FORMATS[export.Export.of(format, stem).format].suffix
    wanted = export.Export.of(format, stem.with_name(stem.name + suffix))
    if isinstance(answer, PointAnswer):
        wanted.check_fits_things()
    wanted.check("one")
    write_all([(answer, photo)], [wanted.open("one")])
    return wanted.path


def _check_length(clip: Path, span: Span = WHOLE) -> int:
    """Return the number of frames in the span."""
    count = 0
    for second in frame_times(clip, span):
        count += 1
        if second - max(span.start, 0) > MAX_CLIP_SECONDS or count > MAX_CLIP_FRAMES:
            raise InputError(
                f"the server takes clips of up to {MAX_CLIP_SECONDS} s and {MAX_CLIP_FRAMES} frames; "
                "the command line takes any length"
            )
    return count
