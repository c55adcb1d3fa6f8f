"""One object for each format: what it needs, and how it is laid out for one picture, for many, or a video."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Literal

from PIL import Image

from deixis.errors import InputError
from deixis.export import coco, plot, yolo
from deixis.export.angles import angle_names
from deixis.export.controlnet import draw_controlnet
from deixis.export.masks import Selection, to_cutout, to_labels, to_mask
from deixis.export.mot import mot_rows
from deixis.export.openpose import to_openpose
from deixis.export.sinks import Add, Sink, Writer, folder_of_files, json_list, one_file, text_file, video_file
from deixis.export.table import csv_table
from deixis.io.outputs import Output
from deixis.media.images import check_writable_format
from deixis.media.video import is_video
from deixis.media.video_writer import check_video_name
from deixis.results import Answer, Details

Layout = Literal["one", "pictures", "frames"]
"""What is being exported: one answer, those of a batch, or those of a video."""

_BOXES, _POSE, _PARTS = Details(), Details(pose=True), Details(parts=True)
_LOSSLESS = (".png", ".tif", ".tiff")


@dataclass(frozen=True)
class Format(ABC):
    name: str
    suffix: str
    details: Details = _BOXES
    is_for_things: bool = False
    is_for_video_only: bool = False
    can_be_video: bool = False
    shows_pixels: bool = False
    """Whether it holds the picture's own pixels, and so needs the picture, and a video's sound."""

    def check_option(self, option: str) -> None:
        if option:
            raise InputError(f"the format {self.name} has no option {option!r}")

    def needs(self, option: str) -> Details:
        return self.details

    def fits_things(self, option: str) -> bool:
        return self.is_for_things

    def check_pictures(self, pictures: Sequence[Path], path: Path) -> None:
        """Most formats can name any picture."""
        return

    def check(self, output: Output, layout: Layout) -> None:
        if self.is_for_video_only and layout != "frames":
            raise InputError(f"{self.name} is for a video: use it with `track`")
        if is_video(output.path):
            if not (self.can_be_video and layout == "frames"):
                able = ", ".join(name for name, each in FORMATS.items() if each.can_be_video)
                raise InputError(f"only {able} from `track` can be a video such as {output.path}")
            check_video_name(output.path)
        elif self._is_folder(output.path, layout):
            if output.path.suffix.lower() == self.suffix:
                raise InputError(
                    f"{self.name} writes a file for each picture, so give a folder, not {output.path}"
                )
            output.check_folder(self.suffix)
            return
        elif not output.path.is_dir():
            self._check_name(output.path)
        output.check_file()

    @abstractmethod
    def open(self, output: Output, layout: Layout, option: str) -> Sink: ...

    def _is_folder(self, path: Path, layout: Layout) -> bool:
        return False

    def _check_name(self, path: Path) -> None:
        """Text may have any name."""
        return


@dataclass(frozen=True, kw_only=True)
class _OneText(Format):
    """One file, however many answers there are."""

    writer: Callable[[IO[str]], Writer]

    def open(self, output: Output, layout: Layout, option: str) -> Sink:
        return text_file(output, self.writer)


class _CocoDataset(Format):
    def open(self, output: Output, layout: Layout, option: str) -> Sink:
        return text_file(output, partial(coco.coco_dataset, folder=output.path.parent))


class _Plot(Format):
    def check_option(self, option: str) -> None:
        angle_names(option)

    def open(self, output: Output, layout: Layout, option: str) -> Sink:
        return Sink(output, output.file(), partial(plot.angle_plot, names=angle_names(option)))

    def _check_name(self, path: Path) -> None:
        plot.check_plot_name(path)


@dataclass(frozen=True, kw_only=True)
class _FileEach(Format):
    """A file for each answer, or a frame of a video."""

    render: Callable[[Answer, str], Image.Image | str]
    """Takes the option too."""
    is_lossless: bool = False

    def open(self, output: Output, layout: Layout, option: str) -> Sink:
        def render(answer: Answer) -> Image.Image | str:
            return self.render(answer, option)

        if layout == "one":
            return one_file(output, render)
        if is_video(output.path):
            return video_file(output, render, sound=self.shows_pixels)
        return folder_of_files(output, render, self.suffix, frames=layout == "frames")

    def _is_folder(self, path: Path, layout: Layout) -> bool:
        return layout != "one"

    def _check_name(self, path: Path) -> None:
        if self.suffix == ".png":
            check_writable_format(path)
        if self.is_lossless and path.suffix.lower() not in _LOSSLESS:
            raise InputError(f"{path} would not keep {self.name} whole; end it in .png")


class _Selected(_FileEach):
    def check_option(self, option: str) -> None:
        Selection.parse(option)

    def needs(self, option: str) -> Details:
        return Selection.parse(option).needs

    def fits_things(self, option: str) -> bool:
        return Selection.parse(option).is_whole


class _ControlNet(_FileEach):
    def check_option(self, option: str) -> None:
        super().check_option("" if option == "xinsir" else option)


class _OpenPose(_FileEach):
    """Many answers may also be one list."""

    def open(self, output: Output, layout: Layout, option: str) -> Sink:
        if layout == "one" or self._is_folder(output.path, layout):
            return super().open(output, layout, option)
        return text_file(output, _openpose_list)

    def _is_folder(self, path: Path, layout: Layout) -> bool:
        return layout != "one" and not path.name.lower().endswith((".json", ".json.gz"))


class _Yolo(_FileEach):
    def check_pictures(self, pictures: Sequence[Path], path: Path) -> None:
        yolo.label_names(pictures, path)

    def open(self, output: Output, layout: Layout, option: str) -> Sink:
        return yolo.label_folder(output) if layout == "pictures" else super().open(output, layout, option)


@contextmanager
def _openpose_list(stream: IO[str]) -> Iterator[Add]:
    with json_list(stream) as append:
        yield lambda answer, _: append(to_openpose(answer))


FORMATS: dict[str, Format] = {
    each.name: each
    for each in (
        _OpenPose(
            "openpose", ".json", _POSE, render=lambda answer, _: json.dumps(to_openpose(answer)) + "\n"
        ),
        _ControlNet(
            "controlnet",
            ".png",
            _POSE,
            can_be_video=True,
            render=lambda answer, option: draw_controlnet(answer, xinsir=bool(option)),
        ),
        _Selected("mask", ".png", can_be_video=True, render=to_mask),
        _Selected("cutout", ".png", can_be_video=True, shows_pixels=True, is_lossless=True, render=to_cutout),
        _FileEach(
            "cihp",
            ".png",
            _PARTS,
            is_lossless=True,
            render=lambda answer, _: Image.fromarray(to_labels(answer)),
        ),
        _Yolo("yolo", ".txt", _POSE, render=lambda answer, _: yolo.to_yolo(answer)),
        _OneText("coco", ".json", is_for_things=True, writer=coco.coco_results),
        _CocoDataset("coco-dataset", ".json", is_for_things=True),
        _OneText("csv", ".csv", _POSE, writer=csv_table),
        _OneText("mot", ".txt", is_for_video_only=True, writer=mot_rows),
        _Plot("plot", ".png", _POSE, is_for_video_only=True),
    )
}
"""Each format by its name."""
