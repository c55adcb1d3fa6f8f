"""The formats by name, and how each is laid out for one picture, for many, and for a video."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Self

from PIL import Image

from deixis.errors import InputError
from deixis.export import coco, yolo
from deixis.export.controlnet import draw_controlnet
from deixis.export.masks import part_names, to_cutout, to_labels, to_mask
from deixis.export.openpose import to_openpose
from deixis.export.sinks import Add, folder_of_files, json_list, one_file, video_file
from deixis.export.table import csv_table
from deixis.io.files import StrPath, check_not_input, writing_text
from deixis.media.images import check_writable_format
from deixis.media.video import is_video
from deixis.media.video_writer import check_video_name
from deixis.results import Answer, FrameAnswer


@dataclass(frozen=True)
class Format:
    suffix: str
    needs: str | None
    """`pose` or `parts`, which asking for the export turns on."""


FORMATS = {
    "openpose": Format(".json", "pose"),
    "controlnet": Format(".png", "pose"),
    "mask": Format(".png", "parts"),
    "cutout": Format(".png", "parts"),
    "cihp": Format(".png", "parts"),
    "yolo": Format(".txt", "pose"),
    "coco": Format(".json", None),
    "coco-dataset": Format(".json", None),
    "csv": Format(".csv", "pose"),
}
_WHOLE_RUN = {"coco": coco.coco_results, "coco-dataset": coco.coco_dataset, "csv": csv_table}
_AS_VIDEO = ("controlnet", "mask", "cutout")
_LOSSLESS = (".png", ".tif", ".tiff")


@dataclass(frozen=True)
class Export:
    format: str
    path: Path
    option: str = ""
    """The parts for `mask` and `cutout`, or `xinsir` for `controlnet`."""

    @classmethod
    def of(cls, format: str, path: StrPath) -> Self:
        """`format` may have an option, as in `mask:coat,pants`."""
        name, _, option = format.partition(":")
        if name not in FORMATS:
            raise InputError(f"there is no export format {name!r}; the formats are {', '.join(FORMATS)}")
        if name in ("mask", "cutout"):
            part_names(option)
        elif option and (name, option) != ("controlnet", "xinsir"):
            raise InputError(f"the format {name} has no option {option!r}")
        return cls(name, Path(path).expanduser(), option)

    @classmethod
    def parse(cls, argument: str) -> Self:
        format, _, path = argument.partition("=")
        if not path:
            raise InputError(f"an export is FORMAT=PATH, such as controlnet=pose.png, not {argument!r}")
        return cls.of(format, path)

    @property
    def needs(self) -> str | None:
        return FORMATS[self.format].needs

    def check(self, *, many: bool, frames: bool = False) -> None:
        """Refuse a path that cannot take the export, before any slow work."""
        path, is_picture = self.path, FORMATS[self.format].suffix == ".png"
        if is_video(path):
            if not (frames and self.format in _AS_VIDEO):
                raise InputError(f"only {', '.join(_AS_VIDEO)} from `track` can be a video such as {path}")
            check_video_name(path)
        if self._is_folder(many):
            if path.suffix.lower() == FORMATS[self.format].suffix:
                raise InputError(
                    f"{self.format} writes a file for each picture, so give a folder, not {path}"
                )
            if path.is_file() or (path.exists() and any(path.iterdir())):
                raise InputError(f"{path} is not empty; give {self.format} a new folder")
        elif path.is_dir():
            raise InputError(f"{path} is a folder; give {self.format} a file's name")
        elif is_picture and not many:
            check_writable_format(path)
            if self.format in ("cihp", "cutout") and path.suffix.lower() not in _LOSSLESS:
                raise InputError(f"{path} would not keep {self.format} whole; end it in .png")

    def check_fits_things(self) -> None:
        if self.needs:
            raise InputError(
                f"{self.format} is for people; a thing pointed at exports as coco or coco-dataset"
            )

    def adds_pictures_to(self, folder: Path) -> bool:
        return FORMATS[self.format].suffix == ".png" and self.path.resolve().is_relative_to(folder.resolve())

    def open(self, *, many: bool) -> AbstractContextManager[Add]:
        if self.format in _WHOLE_RUN:
            return _WHOLE_RUN[self.format](self.path)
        if not many:
            return one_file(self.path, self._render)
        if is_video(self.path):
            return video_file(self.path, self._render, sound=self.format == "cutout")
        return self._folder() if self._is_folder(many) else self._openpose_list()

    def _is_folder(self, many: bool) -> bool:
        is_list = self.format == "openpose" and self.path.suffix.lower() == ".json"
        return many and not (self.format in _WHOLE_RUN or is_video(self.path) or is_list)

    def _render(self, answer: Answer) -> Image.Image | str:
        match self.format:
            case "openpose":
                return json.dumps(to_openpose(answer)) + "\n"
            case "controlnet":
                return draw_controlnet(answer, xinsir=bool(self.option))
            case "mask":
                return to_mask(answer, self.option)
            case "cutout":
                return to_cutout(answer, self.option)
            case "cihp":
                return Image.fromarray(to_labels(answer))
        return yolo.to_yolo(answer)

    @contextmanager
    def _folder(self) -> Iterator[Add]:
        owners: dict[str, object] = {}
        with folder_of_files(self.path, self._render, FORMATS[self.format].suffix) as add:

            def add_named(answer: Answer, name: str) -> None:
                if isinstance(answer, FrameAnswer):
                    return add(answer, name)
                owner: object = object()
                if self.format == "yolo" and answer.image:  # its labels must have their picture's name
                    owner, stem = answer.image, Path(answer.image).stem
                    name = name if PurePosixPath(name).name == stem else stem
                name = wanted = _safe(name)
                for copy in range(2, len(owners) + 3):
                    if owners.setdefault(name.casefold(), owner) == owner:
                        break
                    name = f"{wanted}-{copy}"
                return add(answer, name)

            yield add_named
        if (
            self.format == "yolo"
            and self.path.name == "labels"
            and not (file := self.path.with_name("data.yaml")).exists()
        ):
            file.write_text(yolo.DATA_YAML, encoding="utf-8")

    @contextmanager
    def _openpose_list(self) -> Iterator[Add]:
        with writing_text(self.path) as stream, json_list(stream) as append:
            yield lambda answer, _: append(to_openpose(answer))


def write(format: str, path: StrPath, answers: Answer | Iterable[Answer]) -> None:
    """Export one answer, or many, such as a tracked video's. They are written as they come."""
    export, many = Export.of(format, path), not isinstance(answers, Answer)
    waiting = iter([answers] if isinstance(answers, Answer) else answers)
    if (first := next(waiting, None)) is None:
        raise InputError("there are no answers to export")
    export.check(many=many, frames=isinstance(first, FrameAnswer))
    with export.open(many=many) as add:
        for number, answer in enumerate(chain([first], waiting)):
            if answer.image:
                check_not_input(export.path, Path(answer.image))
            add(answer, name_of(answer, number))


def name_of(answer: Answer, number: int = 0) -> str:
    if isinstance(answer, FrameAnswer):
        return f"{answer.frame:06}"
    return Path(answer.image).stem if answer.image else f"{number:06}"


def _safe(name: str) -> str:
    """A request's id as a relative path that stays inside its folder, on any system."""
    parts = (re.sub(r'[\\:*?"<>|\x00-\x1f\ud800-\udfff]|^\.', "_", part) for part in name.split("/") if part)
    return "/".join(part.encode()[:200].decode(errors="ignore") for part in parts) or "_"
