"""What a trained model is given: files, folders, lists of paths, arrays and Pillow's images."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageSequence
from torch import Tensor

from regard.data.pictures.array_files import arrays_in, holds_arrays, with_role
from regard.data.pictures.arrays import arranged, frames_of
from regard.data.pictures.canvas import Canvas
from regard.data.pictures.clips import CLIPS
from regard.data.pictures.items import Item, items_of
from regard.data.pictures.stills import Unreadable, plain
from regard.data.pictures.tree import entry_at, existing, is_tree, listed
from regard.data.text import read_lines
from regard.errors import RegardError, counted, warn

Frames = list[Image.Image]

_LISTS = (".txt", ".lst", ".list")


@dataclass(frozen=True)
class Given:
    """One picture or clip. It is decoded when it is asked for, so that few are in memory."""

    name: str
    frames: Callable[[], Frames]  # A picture is one frame. It may raise `Unreadable`.

    def insist(self) -> Frames:
        try:
            return self.frames()
        except Unreadable as reason:
            raise RegardError(f"Cannot use {self.name}: {reason}. Give another file.") from None


def given_in(source: str, canvas: Canvas) -> Iterator[Given]:
    """Each example of a file, a folder, a zip or a list of paths. Read each before the next."""
    if source == "-" or Path(source).suffix.lower() in _LISTS:
        for line in read_lines(source):
            yield _at(line.strip(), canvas, beside=Path(source).parent)
    elif is_tree(path := existing(source)):
        yield from _in_tree(path, canvas)
    elif holds_arrays(entry := entry_at(path)):
        if not (found := with_role(list(arrays_in(entry)), "pixels")):
            raise RegardError(f"{source} holds no pixels. Give the file or array of images.")
        for named in found:
            for row, example in enumerate(arranged(named.array, canvas.of_clips, named.place), 1):
                yield Given(f"{named.place}, row {row}", partial(frames_of, example))
    else:
        frames = _at(source, canvas).insist()
        yield Given(source, lambda: frames)


def as_given(value: Any, name: str, canvas: Canvas) -> Given:
    """A path, an image or an array; or for a clip, a list of those that are its frames."""
    if isinstance(value, str | os.PathLike):
        return _at(os.fspath(value), canvas)
    if isinstance(value, Image.Image):
        stills = ImageSequence.Iterator(value) if canvas.of_clips else [value]
        return Given(name, lambda: list(map(plain, stills)))
    if isinstance(value, Tensor):
        value = value.detach().cpu()
        value = (value.float() if value.is_floating_point() else value).numpy()
    if isinstance(value, np.ndarray):
        return Given(name, partial(frames_of, arranged(value[None], canvas.of_clips, name)[0]))
    if canvas.of_clips and isinstance(value, list | tuple) and value:
        still = Canvas(canvas.rows, canvas.columns)
        frames = [as_given(frame, f"A frame of {name}", still) for frame in value]
        return Given(name, lambda: [frame.frames()[0] for frame in frames])
    kinds = "a list of frames" if canvas.of_clips else "a PIL image"
    raise RegardError(f"{name} is {value!r:.40}. Give a path, {kinds} or an array.")


def _at(name: str, canvas: Canvas, beside: Path | None = None) -> Given:
    """A path in a list is sought from the current folder, and then from the list's."""

    def frames() -> Frames:
        places = [Path(name), *([beside / name] if beside else [])]
        if not name.strip() or not (path := next(filter(os.path.exists, places), None)):
            raise Unreadable("not found" if name.strip() else "blank")
        return _item_at(path, canvas.of_clips).frames(canvas.frames)

    return Given(name, frames)


def _item_at(path: Path, clips: bool) -> Item:
    if not path.is_dir():
        entry = entry_at(path)
        return Item.of(entry, "not a clip" if clips and entry.suffix not in CLIPS else None)
    if clips:
        with listed(path) as entries:
            items = [item for item in items_of(entries, clips) if not item.fault]
        if len(items) == 1:
            return items[0]
    raise Unreadable("not a folder of one clip's frames" if clips else "a folder, not a picture")


def _in_tree(root: Path, canvas: Canvas) -> Iterator[Given]:
    with listed(root) as entries:
        items = items_of(entries, canvas.of_clips)
        others = [item for item in items if item.fault]
        if len(others) == len(items):
            raise RegardError(f"{root} holds no {canvas.noun}. Give a file, or a folder of them.")
        if others:
            warn(f"Passed over {counted(len(others), 'other file')}, such as {others[0].place}.")
        for item in items:
            if not item.fault:
                yield Given(item.place, partial(item.frames, canvas.frames))
