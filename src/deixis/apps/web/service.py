"""One model shared by all clients, and the files made from its answers."""

import hashlib
import shutil
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from deixis import export
from deixis.errors import InputError
from deixis.io.files import open_input, read_json_lines, writing_text
from deixis.language.checking import check_phrase
from deixis.media.images import decode_image
from deixis.media.video import frame_times, read_frames
from deixis.models import Model, Scene
from deixis.results import Answer, ClipAnswer, FrameAnswer, PointAnswer

MAX_UPLOAD = 100 * 2**20
"""In bytes."""
MAX_CLIP_SECONDS, MAX_CLIP_FRAMES = 120, 7200

_KEPT_SCENES, _KEPT_PIXELS = 16, 200_000_000


class Service:
    """Questions on photos take turns, and so do those on clips, so that a long clip holds up no photo."""

    def __init__(self, model: Model, folder: Path) -> None:
        self.model, self.folder = model, folder
        self._scenes: OrderedDict[bytes, Scene] = OrderedDict()
        self._photo_turn, self._clip_turn = threading.Lock(), threading.Lock()

    @contextmanager
    def scene(self, photo: Path) -> Iterator[Scene]:
        """Known by the file's content, so a second question is quick whoever asks it, and never mixed up."""
        with self._named(photo), open_input(photo) as stream, self._photo_turn:
            key = hashlib.sha256(stream.read()).digest()
            if key not in self._scenes:
                stream.seek(0)
                self._scenes[key] = self.model.look(decode_image(stream, "the photo"))
            self._scenes.move_to_end(key)
            while len(self._scenes) > _KEPT_SCENES or self._pixels_kept() > _KEPT_PIXELS:
                self._scenes.popitem(last=False)
            yield self._scenes[key]

    def point_clip(self, clip: Path, text: str | None, *, best: bool = False) -> ClipAnswer:
        with self._named(clip), self._clip_turn:
            _check_length(clip)
            return replace(self.model.point_clip(clip, text, best=best), image=None)

    def track(
        self,
        clip: Path,
        text: str,
        out: Path,
        *,
        pose: bool,
        parts: bool,
        on_frame: Callable[[int, int], object] | None = None,
    ) -> Path:
        """Write the answers to `out`, one frame a line. `on_frame` gets the frames done, and the total."""
        check_phrase(text)
        with self._named(clip), self._clip_turn, writing_text(out) as lines:
            total = _check_length(clip)
            for answer in self.model.track(clip, text, pose=pose, parts=parts):
                print(replace(answer, image=None).to_json(), file=lines)
                if on_frame:
                    on_frame(answer.frame + 1, total)
        return out

    def _pixels_kept(self) -> int:
        return sum(scene.picture.width * scene.picture.height for scene in self._scenes.values())

    @contextmanager
    def _named(self, upload: Path) -> Iterator[None]:
        """Keep the server's paths out of messages."""
        try:
            yield
        except InputError as error:
            raise InputError(str(error).replace(str(upload), "the file")) from None


def export_still(answer: Answer, format: str, folder: Path) -> Path:
    wanted = export.Export.of(format, folder)
    if isinstance(answer, PointAnswer):
        wanted.check_fits_things()
    path = folder / f"{wanted.format}{export.FORMATS[wanted.format].suffix}"
    export.write(format, path, answer)
    return path


def export_frames(clip: Path, answers: Path, format: str, folder: Path) -> Path:
    """As a video or one file where the format allows, and else as a zip of a file for each frame."""
    name = export.Export.of(format, folder).format
    suffix = {"controlnet": ".mp4", "mask": ".mp4", "cutout": ".webm", "cihp": "", "yolo": ""}.get(name)
    path = folder / (name + (export.FORMATS[name].suffix if suffix is None else suffix))
    shown = tracked_frames(clip, answers)
    # Only a video needs the clip's path, for its sound. Elsewhere that would be written down.
    export.write(format, path, shown if suffix else (replace(answer, image=None) for answer in shown))
    return Path(shutil.make_archive(str(path), "zip", path)) if path.is_dir() else path


def tracked_frames(clip: Path, answers: Path) -> Iterator[FrameAnswer]:
    """Stored answers, with their pictures again."""
    for frame, (_, fields) in zip(read_frames(clip), read_json_lines(answers), strict=True):
        yield replace(FrameAnswer.from_dict(fields), picture=frame.picture, image=str(clip))


def _check_length(clip: Path) -> int:
    """Return the number of frames."""
    count = 0
    for count, time in enumerate(frame_times(clip), 1):
        if time > MAX_CLIP_SECONDS or count > MAX_CLIP_FRAMES:
            raise InputError(
                f"the server takes clips of up to {MAX_CLIP_SECONDS} s and {MAX_CLIP_FRAMES} frames; "
                "the command line takes any length"
            )
    return count
