"""Any picture, however it was saved, as upright 8-bit sRGB."""

import base64
import io
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import numpy as np
import pi_heif
from numpy.typing import NDArray
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from deixis.errors import InputError
from deixis.io.files import StrPath, open_input, replacing

ImageSource = StrPath | Image.Image | NDArray[np.uint8]

MAX_PIXELS = 150_000_000
"""Above 108-megapixel phone photos, and below the size at which Pillow refuses a file."""

# Listed, because some of Pillow's other readers hand the file to an outside program.
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP")
SUFFIXES = frozenset(
    (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".avif", ".heic", ".heif", ".tif", ".tiff", ".gif", ".bmp")
)
"""How pictures are recognised in a folder. A named file is recognised by its bytes."""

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
        if upright:
            ImageOps.exif_transpose(picture, in_place=True)
    return _to_srgb(picture)


def check_image(path: StrPath) -> None:
    """Raise at once if the file's header shows that `read_image` would: for use before slow work."""
    with open_input(path) as stream, _opened(stream, str(path)):
        pass


def pictures_in(folder: Path) -> list[Path]:
    """Those in the folder or below it, in order, without hidden ones."""
    found = (path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES)
    return sorted(
        path for path in found if not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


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
    # Pillow may share the array's memory, and a camera loop will write its next frame there.
    return _to_srgb(Image.fromarray(pixels.copy()))


@contextmanager
def _opened(stream: IO[bytes], name: str) -> Iterator[Image.Image]:
    with warnings.catch_warnings(action="ignore"):  # of Pillow's lower size limit and odd metadata
        try:
            picture = Image.open(stream, formats=_FORMATS)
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
    profile = picture.info.get("icc_profile")
    if picture.mode.startswith(("I", "F")):
        picture = _to_eight_bits(picture)
    if picture.has_transparency_data:
        layer = picture.convert("RGBA")
        picture = Image.new("RGB", picture.size, "white")
        picture.paste(layer, mask=layer)
    if profile and picture.mode in ("RGB", "CMYK"):
        # Viewers ignore a profile that is broken or is for another colour space, and so do we.
        with suppress(ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            picture = (
                ImageCms.profileToProfile(picture, io.BytesIO(profile), srgb, outputMode="RGB") or picture
            )
    if picture.mode != "RGB":
        picture = picture.convert("RGB")
    picture.info = {}  # so that no location or stale orientation reaches a drawing
    return picture


def _to_eight_bits(grey: Image.Image) -> Image.Image:
    """Scale deep grey, which Pillow's own conversion would clip to white."""
    values = np.asarray(grey, dtype=np.float32)
    peak = float(np.nanmax(values))
    if grey.mode.startswith("I;16"):
        white = 65535.0
    else:  # 32-bit modes do not say what white is
        white = next((level for level in (1, 255, 65535) if peak <= level), peak)
    return Image.fromarray(np.nan_to_num(values * (255 / white)).round().clip(0, 255).astype(np.uint8))
