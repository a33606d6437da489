"""The pictures or clips that the options name, read and accounted for."""

from collections import Counter, defaultdict
from dataclasses import replace

from regard.data.part_names import PARTS
from regard.data.pictures.album import Album, Collection, natural
from regard.data.pictures.canvas import Canvas, Wish
from regard.data.pictures.read import read_collection
from regard.errors import RegardError, warn
from regard.tasks.image.encoding import Encoding
from regard.tasks.image.trained import named
from regard.tasks.options import Options, paths
from regard.tasks.supervised.task import Readout

_CLASSES_SHOWN, _SAMPLES = 12, 3
_WORDS = {"train": "Training", "valid": "Validation", "test": "Test"}


def read_parts(options: Options, wish: Wish) -> Collection:
    """--data, with --valid and --test in place of any such parts of its own."""
    whole = read_collection(paths(options.data), wish)
    parts, dropped = dict(whole.parts), defaultdict(list, whole.dropped)
    if "train" not in parts:  # The rest are then all that there is to learn from.
        first = next(iter(parts))
        parts["train"] = parts.pop(first)
    same = replace(wish, canvas=wish.canvas or Canvas.of(whole.shape))
    for part in ("valid", "test"):
        if sources := paths(getattr(options, part)):
            apart = read_collection(sources, same)
            parts[part] = one_part(apart, part)
            for reason, files in apart.dropped.items():
                dropped[reason] += files
    if dropped:
        warn(f"Left out {named(dropped)}.")
    return replace(whole, parts=parts, dropped=dict(dropped))


def one_part(collection: Collection, wanted: str) -> Album:
    """Of a source that is given for a single part, and may have several."""
    if len(collection.parts) == 1:
        return next(iter(collection.parts.values()))
    part = wanted if wanted in collection.parts else [*collection.parts][-1]
    warn(f"{collection.name} has several parts, of which only {part} is used.")
    return collection.parts[part]


def known_to(encoding: Encoding, album: Album, name: str) -> Album:
    """Without the examples whose class a trained model does not have."""
    known = set(encoding.labels)
    rows = [row for row, label in enumerate(album.labels) if label in known]
    if len(rows) == len(album):
        return album
    others = _some(sorted(set(album.labels) - known, key=natural))
    if not rows:
        raise RegardError(
            f"The model knows none of the classes of {name} ({others}). Its own are "
            f"{_some(list(encoding.labels)) or 'none'}. Use those names, or fine-tune it."
        )
    warn(f"Left out {len(album) - len(rows):,} of {name}, as the model lacks the class: {others}.")
    return album.take(rows)


def readout(collection: Collection) -> Readout:
    canvas, parts = Canvas.of(collection.shape), collection.parts
    labels = Counter(label for album in parts.values() for label in album.labels)
    lines = {"Read": f"{labels.total():,} {canvas.noun}s"}
    if len(parts) > 1:
        lines |= {_WORDS[part]: f"{len(parts[part]):,}" for part in PARTS if part in parts}
    lines |= {
        "Classes": _some([f"{label} ({labels[label]:,})" for label in sorted(labels, key=natural)]),
        "Size": str(canvas),
        "Memory": f"{sum(album.pixels.nbytes for album in parts.values()) / 1e6:,.1f} MB",
    }
    rows = [
        {"name": name, "label": label} | ({"part": part} if len(parts) > 1 else {})
        for part, album in parts.items()
        for name, label in zip(album.names, album.labels, strict=True)
    ]
    samples = [f"{row['name']} → {row['label']}" for row in rows[:_SAMPLES]]
    return Readout(collection.name, lines, rows, left_out(collection), samples)


def left_out(collection: Collection) -> dict[str, int]:
    return {reason: len(files) for reason, files in collection.dropped.items()}


def _some(words: list[str]) -> str:
    more = len(words) - _CLASSES_SHOWN
    return ", ".join(words[:_CLASSES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
