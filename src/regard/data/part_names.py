"""The three parts of a set, and what people call them in folders, files, arrays and columns."""

import re

PARTS = ("train", "valid", "test")
PART_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("valid", "val", "validation", "validate", "dev"), "valid"),
    **dict.fromkeys(("test", "testing", "t10k"), "test"),
}


def part_of(name: str) -> str | None:
    """The one part that the words of a file's name give."""
    found = {PART_NAMES[word] for word in re.split(r"[\W\d_]+", name) if word in PART_NAMES}
    return found.pop() if len(found) == 1 else None
