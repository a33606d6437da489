"""Which files make one example: a picture, a clip, or the frames in a folder."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from PIL import Image

from regard.data.pictures.clips import CLIPS, read_clip
from regard.data.pictures.stills import PICTURES, Unreadable, read_picture
from regard.data.pictures.tree import Entry


@dataclass(frozen=True)
class Item:
    place: str
    parts: tuple[str, ...]
    files: Sequence[Entry]
    fault: str | None = None  # Why it is no example, if that shows before it is read.

    @classmethod
    def of(cls, entry: Entry, fault: str | None = None) -> "Item":
        return cls(entry.place, entry.parts, [entry], fault)

    def frames(self, most: int | None, at_least: int | None = None) -> list[Image.Image]:
        """Up to `most` frames of a clip, or with None a picture. Raises `Unreadable`."""
        if self.fault:
            raise Unreadable(self.fault)
        if most is None:
            return [read_picture(self.files[0], at_least)]
        return read_clip(self.files, most, at_least)


def items_of(entries: Sequence[Entry], clips: bool) -> list[Item]:
    """In the order of `entries`. A file with no suffix may be a picture."""
    if not clips:
        return [
            Item.of(entry, None if entry.suffix in PICTURES | {""} else "not a picture")
            for entry in entries
        ]
    folders = defaultdict(list)
    for entry in entries:
        folders[entry.parts[:-1]].append(entry)
    return [item for parts, files in folders.items() for item in _clips_in(parts, files)]


def _clips_in(folder: tuple[str, ...], files: list[Entry]) -> list[Item]:
    """Pictures are the frames of one clip, unless they lie beside clips, as thumbnails do."""
    has_clips = any(entry.suffix in CLIPS for entry in files)
    frames = [] if has_clips else [entry for entry in files if entry.suffix in PICTURES]
    others = [entry for entry in files if has_clips or entry.suffix not in PICTURES]
    items = [Item.of(entry, None if entry.suffix in CLIPS else "not a clip") for entry in others]
    if frames:
        items.insert(0, Item(str(PurePath(frames[0].place).parent), folder, frames))
    return items
