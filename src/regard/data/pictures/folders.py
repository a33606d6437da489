"""A folder for each class, perhaps under a folder for each part."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from regard.data.part_names import PART_NAMES, PARTS
from regard.data.pictures.album import Album, Collection
from regard.data.pictures.canvas import MOST_FRAMES, Canvas, Wish, evenly
from regard.data.pictures.items import Item, items_of
from regard.data.pictures.stills import Unreadable
from regard.data.pictures.tree import Entry
from regard.errors import RegardError

Dropped = defaultdict[str, list[str]]

_SAMPLE = 16  # So many examples settle the default size.
_MARGIN = 4  # A JPEG is decoded at no less than so many times the canvas, where no loss shows.
_MOST_TO_HURRY = 128  # Published models are larger, and get just the pixels that their makers give.


def read_folders(name: str, entries: Sequence[Entry], wish: Wish) -> Collection:
    dropped: Dropped = defaultdict(list)
    items = items_of(entries, wish.clips)
    for item in items:
        if item.fault:
            dropped[item.fault].append(item.place)
    found = _by_part(_unwrapped([item for item in items if not item.fault], dropped), dropped)
    albums, canvas = {}, wish.canvas
    for part, members in found.items():
        album = _decode(members, canvas or _settle(members, wish), dropped)
        if len(album):
            albums[part] = album if canvas else _grey_if_colourless(album)
            canvas = canvas or Canvas.of(albums[part].pixels.shape[1:])
    if not albums:
        raise _nothing_read(name, wish, dropped)
    return Collection(name, albums, dict(dropped))


def _unwrapped(items: list[Item], dropped: Dropped) -> list[Item]:
    """Without the folders that hold all the others, as an archive's own folder does."""
    while True:
        tops = {item.parts[0] for item in items if len(item.parts) > 1}
        deep = any(len(item.parts) > 2 for item in items)
        if len(tops) != 1 or not deep:
            return items
        items = [replace(item, parts=item.parts[1:]) for item in _in_folders(items, dropped)]


def _by_part(items: list[Item], dropped: Dropped) -> dict[str, list[Item]]:
    """Each item's path then begins with its class."""
    items = _in_folders(items, dropped)
    above = {PART_NAMES.get(item.parts[0].lower()) for item in items if len(item.parts) > 2}
    # A class may be called "train" too, and then its pictures are not in further folders.
    if "train" not in above and (None in above or not above):
        return {"train": items} if items else {}
    found = defaultdict(list)
    for item in items:
        if part := PART_NAMES.get(item.parts[0].lower()):
            found[part].append(replace(item, parts=item.parts[1:]))
        else:
            dropped["outside train, valid and test"].append(item.place)
    return {part: kept for part in PARTS if (kept := _in_folders(found[part], dropped))}


def _in_folders(items: list[Item], dropped: Dropped) -> list[Item]:
    if loose := [item.place for item in items if len(item.parts) < 2]:
        dropped["in no class's folder"] += loose
    return [item for item in items if len(item.parts) > 1]


def _settle(items: list[Item], wish: Wish) -> Canvas:
    for sample in ([items[i] for i in evenly(len(items), min(len(items), _SAMPLE))], items):
        sizes, lengths = [], []
        for item in sample:
            with suppress(Unreadable):
                frames = item.frames(MOST_FRAMES if wish.clips else None)
                sizes.append((frames[0].height, frames[0].width))
                lengths.append(len(frames))
        if sizes:
            return wish.settle(sizes, lengths)
    return wish.settle([(1, 1)], [1])  # None can be read, and decoding will say why.


def _grey_if_colourless(album: Album) -> Album:
    if any((example != example[0]).any() for example in album.pixels):
        return album
    return replace(album, pixels=album.pixels[:, :1].copy())


def _decode(items: list[Item], canvas: Canvas, dropped: Dropped) -> Album:
    pixels, side = canvas.blank(len(items)), max(canvas.rows, canvas.columns)
    at_least = _MARGIN * side if side <= _MOST_TO_HURRY else None
    paths: list[tuple[str, ...]] = []
    for item in items:
        try:
            pixels[len(paths)] = canvas.fit(item.frames(canvas.frames, at_least))
        except Unreadable as reason:
            dropped[str(reason)].append(item.place)
        else:
            paths.append(tuple(map(_as_text, item.parts)))
    return Album(pixels[: len(paths)], [path[0] for path in paths], list(map("/".join, paths)))


def _as_text(name: str) -> str:
    """macOS decomposes the accents in names, and Linux allows bytes that are no text."""
    text = name.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return unicodedata.normalize("NFC", text)


def _nothing_read(name: str, wish: Wish, dropped: Dropped) -> RegardError:
    found = "; ".join(f"{len(p):,} {reason}, such as {p[0]}" for reason, p in dropped.items())
    layout = "wave/1.mp4 or wave/1/frame1.png" if wish.clips else "cat/1.jpg and dog/1.jpg"
    return RegardError(
        f"{name} holds no labelled {wish.noun} ({found or 'it is empty'}). "
        f"Give a folder with a folder for each class, as in {layout}."
    )
