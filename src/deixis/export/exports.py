"""A format with its path, as `--export` takes them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Self

from deixis.errors import InputError
from deixis.export.formats import FORMATS, Layout
from deixis.export.sinks import Sink, named, write_all
from deixis.io.files import StrPath
from deixis.io.outputs import Output
from deixis.results import Answer, Details, FrameAnswer


@dataclass(frozen=True)
class Export:
    """A format and a path, as `--export` takes them."""

    format: str
    path: Path
    option: str = ""
    """What to select for `mask` and `cutout`, the angles for `plot`, or `xinsir` for `controlnet`."""
    overwrite: bool = False

    @classmethod
    def of(cls, format: str, path: StrPath, *, overwrite: bool = False) -> Self:
        """`format` may have an option, as in `mask:coat,pants`."""
        name, _, option = format.partition(":")
        if name not in FORMATS:
            raise InputError(f"there is no export format {name!r}; the formats are {', '.join(FORMATS)}")
        FORMATS[name].check_option(option)
        return cls(name, Path(path).expanduser(), option, overwrite)

    @classmethod
    def parse(cls, argument: str, *, overwrite: bool = False) -> Self:
        """From `FORMAT=PATH`."""
        format, _, path = argument.partition("=")
        if not path:
            raise InputError(f"an export is FORMAT=PATH, such as controlnet=pose.png, not {argument!r}")
        return cls.of(format, path, overwrite=overwrite)

    @property
    def needs(self) -> Details:
        """What its answers must have."""
        return FORMATS[self.format].needs(self.option)

    @property
    def fits_things(self) -> bool:
        return FORMATS[self.format].fits_things(self.option)

    def check(self, layout: Layout, inputs: Iterable[Path] = ()) -> None:
        """Refuse a path that cannot take the export, or that is one of `inputs`, before any slow work."""
        FORMATS[self.format].check(self._output(inputs), layout)

    def check_pictures(self, pictures: Sequence[Path]) -> None:
        """Refuse a batch whose labels could not reach their pictures."""
        FORMATS[self.format].check_pictures(pictures, self.path)

    def check_fits_things(self) -> None:
        if not self.fits_things:
            raise InputError(
                f"{self.format}{self.option and ':'}{self.option} is for people; "
                "a thing pointed at exports as mask, cutout, coco or coco-dataset"
            )

    def adds_pictures_to(self, folder: Path) -> bool:
        return FORMATS[self.format].suffix == ".png" and self.path.resolve().is_relative_to(folder.resolve())

    def open(self, layout: Layout, inputs: Iterable[Path] = ()) -> Sink:
        """It never replaces `inputs`, or the pictures that its answers are about."""
        return FORMATS[self.format].open(self._output(inputs), layout, self.option)

    def _output(self, inputs: Iterable[Path]) -> Output:
        output = Output(self.path, self.overwrite)
        output.spare(inputs)
        return output


def write(format: str, path: StrPath, answers: Answer | Iterable[Answer], *, overwrite: bool = False) -> None:
    """Export one answer, or many, such as a tracked video's. They are written as they come.

    Without `overwrite`, it replaces only what deixis wrote and nobody has changed.
    """
    export = Export.of(format, path, overwrite=overwrite)
    waiting = iter([answers] if isinstance(answers, Answer) else answers)
    if (first := next(waiting, None)) is None:
        raise InputError("there are no answers to export")
    layout: Layout = "one" if first is answers else "frames" if isinstance(first, FrameAnswer) else "pictures"
    export.check(layout, [Path(first.image)] if first.image else [])
    write_all(named(chain([first], waiting)), [export.open(layout)])
