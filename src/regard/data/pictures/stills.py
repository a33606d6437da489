"""Picture files, decoded as a viewer shows them: upright, on white, in 8 bits."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import Image, ImageOps

from regard.data import limits
from regard.data.pictures.levels import as_bytes
from regard.data.pictures.tree import Entry
from regard.errors import RegardError

PICTURES = frozenset(
    {".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg", ".pbm"}
    | {".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"}
)
# Pillow knows more, and runs other programs for some of them.
_FORMATS = ("AVIF", "BMP", "GIF", "JPEG", "JPEG2000", "PNG", "PPM", "TIFF", "WEBP")
_TOO_LARGE = "too many pixels"


class Unreadable(Exception):
    """One example cannot be had. Its text is the reason, which others may share."""


def read_picture(entry: Entry, at_least: int | None = None) -> Image.Image:
    """The first frame. A large JPEG is decoded smaller, and faster, with sides of `at_least`."""
    with opened(entry) as picture:
        if at_least:
            picture.draft(None, (at_least, at_least))
        return plain(picture)


def plain(picture: Image.Image) -> Image.Image:
    """A copy in the mode L or RGB."""
    picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith(("I", "F")):  # Pillow would clip these at 255.
        levels = np.asarray(picture) / (65535 if picture.mode.startswith("I;16") else 1)
        return Image.fromarray(as_bytes(levels, "The picture"))
    if picture.has_transparency_data:
        white = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white, picture.convert("RGBA"))
    return picture.convert("L" if picture.mode in ("1", "L") else "RGB")


@contextmanager
def opened(entry: Entry) -> Iterator[Image.Image]:
    """Whatever goes wrong within the block makes the file `Unreadable`."""
    Image.init()
    formats = [name for name in _FORMATS if name in Image.OPEN]
    with decoding(entry, PICTURES, "picture"), entry.open() as file:
        picture = Image.open(file, formats=formats)
        check_pixels(*picture.size)
        yield picture


def check_pixels(columns: int, rows: int) -> None:
    """Of the sizes that a file declares, before it is decoded."""
    if columns * rows > limits.MOST_PIXELS:
        raise Unreadable(_TOO_LARGE)


@contextmanager
def decoding(entry: Entry, suffixes: frozenset[str], noun: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"PIL\.")  # Of odd EXIF tags and the like.
            yield
    except Unreadable:
        raise
    except FileNotFoundError as error:
        raise Unreadable("not found") from error
    except PermissionError as error:
        raise Unreadable("no permission to read") from error
    except Image.DecompressionBombError as error:
        raise Unreadable(_TOO_LARGE) from error
    except RegardError as error:
        raise Unreadable("levels on no known scale") from error
    except Exception as error:  # Decoders meet damage with errors of every class.
        if entry.suffix in (".heic", ".heif"):
            raise Unreadable("HEIC, which must be saved as JPEG") from error
        known = entry.suffix in suffixes
        raise Unreadable("cut short or corrupt" if known else f"not a {noun}") from error
