import numpy as np
import pytest
from PIL import Image

from regard.data.pictures.stills import Unreadable, read_picture
from regard.data.pictures.tree import entry_at
from tests.pictures import noise, save

QUARTERS = np.kron(
    np.array([[(250, 0, 0), (0, 250, 0)], [(0, 0, 250), (120, 120, 120)]], np.uint8),
    np.ones((16, 24, 1), np.uint8),
)


def pixels(path):
    return np.asarray(read_picture(entry_at(path)).convert("RGB")).astype(int)


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        *(("a.png", mode) for mode in ("RGB", "RGBA", "P")),
        *((name, "CMYK") for name in ("a.JPG", "a.tiff")),
        *((name, "RGB") for name in ("a.jpeg", "a.bmp", "a.gif", "a.webp", "a.ppm")),
    ],
)
def test_a_picture_reads_alike_however_it_was_saved(tmp_path, name, mode):
    picture = Image.fromarray(QUARTERS)
    picture = picture.quantize() if mode == "P" else picture.convert(mode)
    assert np.abs(pixels(save(picture, tmp_path / name)) - QUARTERS).mean() < 8


def test_the_content_tells_the_format_and_not_the_name(tmp_path):
    assert (pixels(save(QUARTERS, tmp_path / "a.jpg", format="png")) == QUARTERS).all()


@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, -1)])
def test_a_photo_is_turned_as_its_exif_says(tmp_path, orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = save(np.rot90(QUARTERS, turns), tmp_path / "a.png", exif=exif)
    assert (pixels(path) == QUARTERS).all()


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_what_is_transparent_is_white(tmp_path, mode):
    drawing = np.zeros((8, 8, 4), np.uint8)
    drawing[:4, :, 3] = 255
    picture = Image.fromarray(drawing)
    found = pixels(
        save(picture.quantize() if mode == "P" else picture.convert(mode), tmp_path / "a.png")
    )
    assert (found[:4] == 0).all() and (found[4:] == 255).all()


@pytest.mark.parametrize("name", ["a.png", "a.tiff"])
@pytest.mark.parametrize("darkened", [1, 255])
def test_sixteen_bits_are_scaled_and_not_clipped(tmp_path, name, darkened):
    grey = noise(8, 8) // darkened
    assert (pixels(save(grey.astype(np.uint16) * 257, tmp_path / name))[..., 0] == grey).all()


@pytest.mark.parametrize(
    ("name", "kept", "reason"),
    [
        ("a.png", 300, "cut short or corrupt"),
        ("a.jpg", 0, "cut short or corrupt"),
        ("a.heic", 4, "HEIC"),
        ("notes", 4, "not a picture"),
    ],
)
def test_a_file_that_cannot_be_decoded_says_why(tmp_path, name, kept, reason):
    whole = save(noise(32, 32, 3), tmp_path / "whole.png").read_bytes()
    (tmp_path / name).write_bytes(whole[:kept])
    with pytest.raises(Unreadable, match=reason):
        pixels(tmp_path / name)
