"""Generated pictures whose class lies in a relation, and clips whose class lies in an order."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from regard.data.part_names import PARTS
from regard.data.pictures.album import Album, Collection, Pixels

_SHAPES = {
    name: np.array([[mark == "#" for mark in row] for row in rows.split()])
    for name, rows in {
        "block": "##### ##### ##### ##### #####",
        "cross": "#...# .#.#. ..#.. .#.#. #...#",
        "plus": "..#.. ..#.. ##### ..#.. ..#..",
        "ring": ".###. #...# #...# #...# .###.",
    }.items()
}
_GLYPH = 5
_COLOURS = np.array([(235, 70, 60), (70, 200, 90), (70, 120, 250), (245, 210, 60)])
_BACKGROUND = 40  # The brightest of its noise.

PICTURES = {"train": 8000, "valid": 400, "test": 1000}
_MARGIN, _CELL, _CELLS, _SHOWN = 4, 8, 3, 3

SCENES = {"train": 1000, "valid": 50, "test": 200}
_SIDE = 24
ORDERS = {
    "right": (0, 1, 2, 3, 4, 5),
    "left": (5, 4, 3, 2, 1, 0),
    "right-then-left": (0, 2, 4, 5, 3, 1),
    "left-then-right": (5, 3, 1, 0, 2, 4),
}


def cued_shapes() -> Collection:
    """Three of four shapes, in three colours. The class is the one with the corner's colour.

    A model that finds the shapes but cannot relate them to the corner is right one time in three.
    """
    return _collection("generated cued shapes", PICTURES, _cued)


def ordered_clips() -> Collection:
    """A ring at six places on a path, past two still shapes. The class is the order of the frames.

    Each scene is shown once in each order, and all in one part. So a model that is blind to order
    gives a scene's four clips one answer, and is right exactly one time in four.
    """
    return _collection("generated clips in four orders", SCENES, _scene)


def _collection(
    name: str, counts: dict[str, int], draw: Callable[[Generator], dict[str, Pixels]]
) -> Collection:
    parts = {}
    for stream, part in enumerate(PARTS):
        random = np.random.default_rng(stream)
        drawn = (each for _ in range(counts[part]) for each in draw(random).items())
        labels, pixels = zip(*drawn, strict=True)
        names = [f"{part} {row + 1}" for row in range(len(labels))]
        parts[part] = Album(np.stack(pixels), list(labels), names)
    return Collection(name, parts, generated=True)


def _cued(random: Generator) -> dict[str, Pixels]:
    picture = _noise(random, _MARGIN + _CELL * _CELLS)
    shapes = random.permutation(list(_SHAPES)).tolist()[:_SHOWN]
    colours, cells = random.permutation(_COLOURS), random.permutation(_CELLS**2)
    for shape, colour, cell in zip(shapes, colours, cells, strict=False):
        corner = _MARGIN + _CELL * np.array(divmod(cell, _CELLS))
        _stamp(picture, shape, colour, *corner + random.integers(1, _CELL - _GLYPH, size=2))
    picture[:, :_MARGIN, :_MARGIN] = colours[0][:, None, None]
    return {shapes[0]: picture}


def _scene(random: Generator) -> dict[str, Pixels]:
    stage, last = _noise(random, _SIDE), _SIDE - _GLYPH
    colours = random.permutation(_COLOURS)
    for shape, colour in zip(("cross", "plus"), colours[1:], strict=False):
        _stamp(stage, shape, colour, *random.integers(last + 1, size=2))
    start = random.integers(last + 1), random.integers(4)
    end = random.integers(last + 1), last - random.integers(4)
    frames = np.stack([stage] * len(ORDERS["right"]), axis=1)
    for index, place in enumerate(np.linspace(start, end, frames.shape[1]).round().astype(int)):
        _stamp(frames[:, index], "ring", colours[0], *place)
    return {label: frames[:, order] for label, order in ORDERS.items()}


def _noise(random: Generator, side: int) -> Pixels:
    return random.integers(_BACKGROUND, size=(3, side, side), dtype=np.uint8)


def _stamp(picture: Pixels, shape: str, colour: Pixels, row: int, column: int) -> None:
    picture[:, row : row + _GLYPH, column : column + _GLYPH][:, _SHAPES[shape]] = colour[:, None]
