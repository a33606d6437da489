"""Video files, animations and folders of frames, of which only the frames wanted are kept."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from PIL import Image

from regard.data.pictures.canvas import evenly
from regard.data.pictures.stills import (
    Unreadable,
    check_pixels,
    decoding,
    opened,
    plain,
    read_picture,
)
from regard.data.pictures.tree import Entry

ANIMATIONS = frozenset({".apng", ".gif"})
VIDEOS = frozenset(
    {".3gp", ".avi", ".flv", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ogv"}
    | {".ts", ".webm", ".wmv"}
)
CLIPS = ANIMATIONS | VIDEOS


def read_clip(files: Sequence[Entry], most: int, at_least: int | None = None) -> list[Image.Image]:
    """Up to `most` frames, evenly spaced, of one clip file or of pictures that are its frames."""
    if files[0].suffix in VIDEOS:
        return _video(files[0], most)
    if len(files) > 1:
        return [read_picture(files[i], at_least) for i in _chosen(len(files), most)]
    with opened(files[0]) as animation:
        frames = []
        for index in _chosen(getattr(animation, "n_frames", 1), most):
            animation.seek(index)
            frames.append(plain(animation))
        return frames


def _chosen(length: int, most: int) -> list[int]:
    return evenly(length, min(length, most))


def _video(entry: Entry, most: int) -> list[Image.Image]:
    # Headers often lack the number of frames. Packets are counted without being decoded.
    with _stream(entry) as stream:
        packets = sum(1 for packet in stream.container.demux(stream) if packet.size)
    frames, length = _decode(entry, _chosen(packets, most))
    if length != packets:
        frames, _ = _decode(entry, _chosen(length, most))
    if not frames:
        raise Unreadable("no frames")
    return frames


def _decode(entry: Entry, wanted: list[int]) -> tuple[list[Image.Image], int]:
    """Those frames, upright, and how many there are in all."""
    frames, length = [], 0
    with _stream(entry) as stream:
        for length, frame in enumerate(stream.container.decode(stream), 1):
            if length - 1 in wanted:
                frames.append(frame.to_image().rotate(frame.rotation, expand=True))
    return frames, length


@contextmanager
def _stream(entry: Entry) -> Iterator[Any]:
    import av

    # A playlist under a video's name must not make FFmpeg open anything else.
    options = {"protocol_whitelist": "none"}
    with (
        decoding(entry, VIDEOS, "clip"),
        entry.open() as file,
        av.open(file, "r", container_options=options, metadata_errors="ignore") as container,
    ):
        stream = container.streams.video[0]
        check_pixels(stream.width, stream.height)
        yield stream
