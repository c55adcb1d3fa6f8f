"""Any picture, however it was saved, as upright 8-bit sRGB."""

import base64
import io
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import av
import numpy as np
import pi_heif
from numpy.typing import NDArray
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from deixis.errors import InputError
from deixis.io.files import StrPath, files_in, open_input, replacing
from deixis.media.hdr import to_sdr

ImageSource = StrPath | Image.Image | NDArray[np.uint8]

MAX_PIXELS = 150_000_000
"""Above 108-megapixel phone photos, and below the size at which Pillow refuses a file."""

# Listed, because some of Pillow's other readers hand the file to an outside program.
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP")
SUFFIXES = frozenset(
    f".{name}"
    for name in (
        "jpg",
        "jpeg",
        "jpe",
        "jfif",
        "mpo",
        "png",
        "webp",
        "avif",
        "heic",
        "heif",
        "hif",
        "tif",
        "tiff",
        "gif",
        "bmp",
    )
)
"""How pictures are recognised in a folder. A named file is recognised by its bytes."""

_WHITES = (1, 255, 1023, 4095, 16383, 65535)  # what deep pictures use for white; they do not say which

pi_heif.register_heif_opener()


def read_image(source: ImageSource) -> Image.Image:
    """Return a new upright RGB picture from a path, a PIL image or a (height, width, 3) uint8 RGB array.

    An animation gives its first frame, and transparent pixels become white.
    """
    if isinstance(source, np.ndarray):
        return _from_array(source)
    if isinstance(source, Image.Image):
        _check_size(*source.size, "the picture")
        try:
            return _to_srgb(ImageOps.exif_transpose(source))
        except OSError as error:
            raise InputError(f"the picture is damaged or cut off ({error})") from None
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"a picture is a path, a PIL image or an RGB array, not {type(source).__name__}")
    with open_input(source) as stream:
        return decode_image(stream, str(source))


def decode_image(stream: IO[bytes], name: str, *, upright: bool = True) -> Image.Image:
    """A picture from the bytes of its file. `name` is for error messages."""
    with _opened(stream, name) as picture:
        picture.load()
        if picture.format == "AVIF":  # Pillow does not pass its colour tags on
            picture.info["nclx_profile"] = _colour_tags(stream)
        if upright:
            ImageOps.exif_transpose(picture, in_place=True)
    return _to_srgb(picture)


def check_image(path: StrPath) -> tuple[int, int]:
    """Raise at once if the file's header shows that `read_image` would. Returns its size as it is stored."""
    with open_input(path) as stream, _opened(stream, str(path)) as picture:
        return picture.size


def pictures_in(folder: Path) -> list[Path]:
    """Those in the folder or below it, in order, without hidden ones."""
    return list(filter(is_picture_name, files_in(folder)))


def is_picture_name(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".")


def data_url(picture: Image.Image, longest_side: int | None = None) -> str:
    """The picture as a JPEG inside a URL, with none of its file's metadata."""
    if longest_side and max(picture.size) > longest_side:
        picture = picture.copy()
        picture.thumbnail((longest_side, longest_side))
    picture.save(stream := io.BytesIO(), "JPEG", quality=90)
    return f"data:image/jpeg;base64,{base64.b64encode(stream.getvalue()).decode()}"


def save_image(picture: Image.Image, path: StrPath) -> None:
    """Write a picture in the format that the name's suffix asks for."""
    check_writable_format(path)
    with replacing(path) as scratch:
        picture.save(scratch)


def check_writable_format(path: StrPath) -> None:
    if Image.registered_extensions().get(Path(path).suffix.lower()) not in Image.SAVE:
        raise InputError(f"cannot tell a picture format from the name {path}; end it in .png or .jpg")


def _from_array(pixels: NDArray[np.uint8]) -> Image.Image:
    if pixels.dtype != np.uint8 or not (pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (3, 4))):
        raise InputError(f"a picture array is uint8 (height, width, 3), not {pixels.dtype} {pixels.shape}")
    _check_size(pixels.shape[1], pixels.shape[0], "the picture")
    return _to_srgb(Image.fromarray(pixels))


@contextmanager
def _opened(stream: IO[bytes], name: str) -> Iterator[Image.Image]:
    with warnings.catch_warnings(action="ignore"):  # of Pillow's lower size limit and odd metadata
        try:
            try:
                picture: Image.Image = Image.open(stream, formats=_FORMATS)
            except UnidentifiedImageError:
                picture = _float_tiff(stream)
            _check_size(*picture.size, name)
            yield picture
        except InputError:
            raise
        except Image.DecompressionBombError:
            raise InputError(f"{name} is over the limit of {MAX_PIXELS // 10**6} megapixels") from None
        except UnidentifiedImageError:
            raise InputError(
                f"{name} is cut off or is not a JPEG, PNG, WebP, AVIF, HEIC, TIFF, GIF or BMP picture"
            ) from None
        except (
            OSError,
            ValueError,
            SyntaxError,
            EOFError,
            RuntimeError,
        ) as error:  # each decoder has its own
            raise InputError(f"{name} is damaged or cut off ({' '.join(str(error).split())})") from None


def _check_size(width: int, height: int, name: str) -> None:
    if width * height == 0:
        raise InputError(f"{name} has no pixels")
    if width * height > MAX_PIXELS:
        raise InputError(f"{name} is {width} x {height}, over the limit of {MAX_PIXELS // 10**6} megapixels")


def _to_srgb(picture: Image.Image) -> Image.Image:
    profile, tags = picture.info.get("icc_profile"), picture.info.get("nclx_profile")
    if picture.mode.startswith(("I", "F")):
        picture = _to_eight_bits(np.asarray(picture))
    if picture.has_transparency_data:
        layer = picture.convert("RGBA")
        picture = Image.new("RGB", picture.size, "white")
        picture.paste(layer, mask=layer)
    if tags and not profile and picture.mode == "RGB":
        picture = to_sdr(picture, tags["transfer_characteristics"], tags["color_primaries"])
    if profile and picture.mode in ("RGB", "CMYK"):
        # Viewers ignore a profile that is broken or is for another colour space, and so do we.
        with suppress(ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            picture = (
                ImageCms.profileToProfile(picture, io.BytesIO(profile), srgb, outputMode="RGB") or picture
            )
    # A copy even if it is RGB: a decoder still reads its picture's `info`, and an array may be written again.
    picture = picture.convert("RGB")
    picture.info = {}  # so that no location or stale orientation reaches a drawing
    return picture


def _colour_tags(avif: IO[bytes]) -> dict[str, int] | None:
    avif.seek(0)
    with suppress(av.FFmpegError, IndexError), av.open(avif, "r", "mov") as container:
        codec = container.streams.video[0].codec_context
        return {"transfer_characteristics": codec.color_trc, "color_primaries": codec.color_primaries}
    return None


def _float_tiff(stream: IO[bytes]) -> Image.Image:
    """Pillow has no mode for colour in floating point, which FFmpeg reads."""
    stream.seek(0)
    try:
        with av.open(stream, "r", "tiff_pipe", {"max_pixels": str(MAX_PIXELS)}) as container:
            values = next(container.decode(video=0)).to_ndarray()
    except (av.FFmpegError, StopIteration, ValueError):
        raise UnidentifiedImageError from None
    return _to_eight_bits(values)


def _to_eight_bits(values: NDArray[np.generic]) -> Image.Image:
    """Scale deep values, which Pillow's own conversion would clip. A few that overshoot do not set white."""
    finite = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)
    bright = float(np.percentile(finite, 99.9)) or 1.0
    white = next((level for level in _WHITES if level / 4 < bright <= 1.05 * level), bright)
    return Image.fromarray((finite * (255 / white)).round().clip(0, 255).astype(np.uint8))
