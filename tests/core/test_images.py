"""A picture as people really save it reads as the clean one does."""

import io
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms, ImageOps

from deixis import InputError
from deixis.media.images import read_image
from deixis.samples import TWO_PEOPLE

CLEAN = Image.open(TWO_PEOPLE).resize((192, 96))
GREY = CLEAN.convert("L")


def difference(first, second):
    assert first.mode == "RGB"
    return np.abs(np.asarray(first, float) - np.asarray(second.convert("RGB"), float)).mean()


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.jpg", "RGB", {"quality": 95, "progressive": True}),
        ("a.jpg", "CMYK", {"quality": 95}),
        ("a.png", "RGBA", {}),
        ("a.png", "P", {}),
        ("a.webp", "RGB", {"quality": 95}),
        ("a.avif", "RGB", {"quality": 95}),
        ("a.tiff", "CMYK", {"compression": "tiff_lzw"}),
        ("a.gif", "RGB", {"save_all": True, "append_images": [ImageOps.invert(CLEAN)]}),
        ("really-a-png.jpg", "RGB", {"format": "PNG"}),
        ("写真 été.png", "RGB", {}),
    ],
)
def test_formats_and_modes(tmp_path, name, mode, options):
    (CLEAN.quantize() if mode == "P" else CLEAN.convert(mode)).save(tmp_path / name, **options)
    picture = read_image(tmp_path / name)
    assert difference(picture, CLEAN) < 4
    assert (type(picture), picture.info, picture.resize((8, 4)).size) == (Image.Image, {}, (8, 4))


def test_heic_with_a_rotation():
    assert difference(read_image(Path(__file__).with_name("rotated.heic")), CLEAN) < 4


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff", "avif"])
@pytest.mark.parametrize(
    ("orientation", "stored_as"),
    [(2, "FLIP_LEFT_RIGHT"), (3, "ROTATE_180"), (5, "TRANSPOSE"), (6, "ROTATE_90"), (8, "ROTATE_270")],
)
def test_exif_orientation(tmp_path, suffix, orientation, stored_as):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    path = tmp_path / f"a.{suffix}"
    CLEAN.transpose(Image.Transpose[stored_as]).save(
        path, exif=exif, **({} if suffix == "tiff" else {"quality": 95})
    )
    assert difference(read_image(path), CLEAN) < 4
    assert difference(read_image(read_image(path)), CLEAN) < 4  # not turned twice


@pytest.mark.parametrize(
    ("suffix", "values"),
    [
        ("png", np.asarray(GREY)),
        ("png", np.asarray(GREY).astype(np.uint16) * 257),
        ("tiff", (np.asarray(GREY).astype(np.uint16) * 257).astype(">u2")),
        ("tiff", np.asarray(GREY, np.float32) / 255),
    ],
)
def test_deep_grey_is_scaled_not_clipped(tmp_path, suffix, values):
    Image.fromarray(values).save(tmp_path / f"a.{suffix}")
    assert difference(read_image(tmp_path / f"a.{suffix}"), GREY) == 0


@pytest.mark.parametrize("white", [1023, 4095, 1.0, 255.0, 7.5])
def test_deep_grey_is_not_black_whatever_its_white(tmp_path, white):
    values = (np.asarray(GREY) / 255 * white).astype(np.uint16 if isinstance(white, int) else np.float32)
    values[0, 0] = 1.3 * white
    Image.fromarray(values).save(tmp_path / "a.tiff")
    assert difference(read_image(tmp_path / "a.tiff"), GREY) < 4


def test_colour_in_floating_point(tmp_path):
    cv2.imwrite(tmp_path / "a.tiff", np.float32(CLEAN)[..., ::-1] / 255, [cv2.IMWRITE_TIFF_COMPRESSION, 1])
    assert difference(read_image(tmp_path / "a.tiff"), CLEAN) == 0


def test_what_is_transparent_stays_hidden():
    assert read_image(Image.new("RGBA", (2, 2), (255, 0, 0, 0))).getpixel((0, 0)) == (255, 255, 255)


def test_a_colour_profile_is_applied(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    red_and_blue_swapped = (
        profile.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    )
    Image.merge("RGB", CLEAN.split()[::-1]).save(tmp_path / "a.png", icc_profile=red_and_blue_swapped)
    assert difference(read_image(tmp_path / "a.png"), CLEAN) < 1


def test_an_array_may_be_reused_by_its_owner():
    frame = np.full((4, 6, 3), 9, np.uint8)
    picture = read_image(frame)
    frame[:] = 0
    assert picture.getpixel((5, 3)) == (9, 9, 9)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF", "GIF"])
def test_a_cut_off_file(tmp_path, kind):
    CLEAN.save(whole := io.BytesIO(), kind)
    (tmp_path / "a").write_bytes(whole.getvalue()[: whole.tell() * 2 // 3])
    with pytest.raises(InputError, match="cut off"):
        read_image(tmp_path / "a")


@pytest.mark.parametrize("side", [12_500, 30_000])
def test_the_limit(tmp_path, side):
    (tmp_path / "a.gif").write_bytes(
        b"GIF89a"
        + 2 * side.to_bytes(2, "little")
        + bytes(3)
        + b","
        + bytes(4)
        + 2 * side.to_bytes(2, "little")
        + bytes(3)
    )
    with pytest.raises(InputError, match="limit of 150 megapixels"):
        read_image(tmp_path / "a.gif")


@pytest.mark.parametrize(
    "source", [np.zeros((4, 4, 3), np.float32), np.zeros((3, 8, 8), np.uint8), b"bytes", None]
)
def test_other_objects_are_refused(source):
    with pytest.raises(InputError, match="picture"):
        read_image(source)
