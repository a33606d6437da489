"""Pixels and labels as arrays, with their axes in any of the usual orders."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from regard.data.pictures.album import Album, Pixels
from regard.data.pictures.canvas import Canvas, Wish
from regard.data.pictures.levels import as_bytes
from regard.data.pictures.stills import plain
from regard.errors import RegardError

Array = NDArray[Any]

# The axes of one example, by their number: (f)rame, (r)ow, (c)olumn and (k) for the channel.
_ORDERS = {False: ("rc", "rck", "krc"), True: ("frc", "frck", "fkrc", "kfrc")}
_CHANNELS = (1, 3, 4)  # Grey, RGB and RGBA. A side is longer than any of them.
_SHAPES = {
    False: "[example, row, column], with or without 1, 3 or 4 channels first or last",
    True: "[example, frame, row, column], with or without 1 or 3 channels",
}


def arranged(array: Array, clips: bool, name: str) -> Pixels:
    """Examples as bytes, [example, frame, row, column, channel]. A picture is one frame."""
    if not array.size:
        raise RegardError(f"{name} is empty. Give an array with some examples.")
    if (
        not clips
        and array.ndim == 2
        and (side := math.isqrt(array.shape[1])) ** 2 == array.shape[1]
    ):
        array = array.reshape(-1, side, side)
    orders = orders_of(array.shape[1:], clips)
    if not orders:
        hint = " If these are clips, the task is video." if not clips and array.ndim > 3 else ""
        raise RegardError(f"{name} has shape {array.shape}. Save it as {_SHAPES[clips]}.{hint}")
    if len(orders) > 1:
        raise RegardError(
            f"{name} has shape {array.shape}, in which frames and channels cannot be told apart. "
            "Save it as [example, frame, row, column, channel]."
        )
    missing = "".join(axis for axis in "fk" if axis not in orders[0])
    whole = as_bytes(array, name).reshape(*array.shape, *[1] * len(missing))
    return whole.transpose(0, *((orders[0] + missing).index(axis) + 1 for axis in "frck"))


def orders_of(shape: Sequence[int], clips: bool) -> list[str]:
    """The ways in which this can be the shape of one example."""
    fitting = {}
    for order in _ORDERS[clips]:
        if len(order) == len(shape):
            size = dict(zip(order, shape, strict=True))
            if min(size["r"], size["c"]) > max(_CHANNELS) and size.get("k", 1) in _CHANNELS:
                fitting[order] = size.get("k")
    # Four frames of three channels are likelier than three frames of four.
    return [order for order, channels in fitting.items() if channels != 4] or list(fitting)


def frames_of(example: Pixels) -> list[Image.Image]:
    """Of one example that has been `arranged`."""
    return [plain(Image.fromarray(f[..., 0] if f.shape[-1] == 1 else f)) for f in example]


def settle(examples: Pixels, wish: Wish) -> Canvas:
    _, frames, rows, columns, channels = examples.shape
    return wish.settle([(rows, columns)], [frames], min(channels, 3))


def album_of(examples: Pixels, labels: list[str], canvas: Canvas) -> Album:
    pixels = canvas.blank(len(examples))
    if examples.shape[1:] == (canvas.frames or 1, canvas.rows, canvas.columns, canvas.channels):
        pixels[...] = np.moveaxis(examples, -1, 1).reshape(pixels.shape)
    else:
        for row, example in enumerate(examples):
            pixels[row] = canvas.fit(frames_of(example))
    return Album(pixels, labels, [f"row {row + 1}" for row in range(len(labels))])


def labels_of(array: Array, name: str, classes: Array | None = None) -> list[str]:
    """From numbers, words or one-hot rows. `classes` has a name for each number."""
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    elif array.ndim == 2 and array.dtype.kind in "buif":
        if not (np.isin(array, (0, 1)).all() and (array.sum(1) == 1).all()):
            raise RegardError(
                f"{name} has {array.shape[1]} columns, but not a single 1 among zeros in each row. "
                "Give each example one class."
            )
        array = array.argmax(1)
    if array.ndim != 1 or array.dtype.kind not in "buifSU":
        raise RegardError(f"{name} has shape {array.shape}. Save one label for each example.")
    if array.dtype.kind in "SU":
        return _words(array)
    if array.dtype.kind == "f" and not (np.isfinite(array).all() and (array % 1 == 0).all()):
        raise RegardError(f"{name} holds fractions or NaN. Give classes as whole numbers or words.")
    numbers = array.astype(np.int64)
    if classes is None:
        return _words(numbers)
    if classes.ndim != 1 or not ((numbers >= 0) & (numbers < len(classes))).all():
        raise RegardError(
            f"{name} runs from {numbers.min()} to {numbers.max()}, beside {classes.size} names of "
            "classes. Count the classes from 0, and name each."
        )
    return _words(classes[numbers])


def _words(array: Array) -> list[str]:
    return [
        each.decode(errors="backslashreplace") if isinstance(each, bytes) else str(each)
        for each in array.tolist()
    ]
