"""IDX, the format of MNIST: a header that gives a type and a shape, and big-endian numbers."""

import math
import re

import numpy as np

from regard.data.pictures.arrays import Array
from regard.data.sources import File
from regard.errors import RegardError

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_NAME = re.compile(r"(idx[1-5]?|ubyte|idx[1-5]-\w+)(\.gz)?$", re.IGNORECASE)
_ROLE = re.compile(r"images?|labels?|idx[1-5]?|ubyte|gz|[^a-z0-9]", re.IGNORECASE)


def has_idx_name(name: str) -> bool:
    return bool(_NAME.search(name))


def set_of(name: str) -> str:
    """What a file of images and its file of labels have in common: "train", or "t10k"."""
    return " ".join(_ROLE.sub(" ", name).lower().split())


def is_idx(data: bytes) -> bool:
    return len(data) >= 4 and data[:2] == b"\0\0" and data[2] in _TYPES and 1 <= data[3] <= 5


def parse(file: File) -> Array:
    """Of a file that `is_idx`."""
    kind, start = np.dtype(_TYPES[file.data[2]]), 4 + 4 * file.data[3]
    shape = [int.from_bytes(file.data[i : i + 4]) for i in range(4, start, 4)]
    if len(file.data) != (promised := start + math.prod(shape) * kind.itemsize):
        raise RegardError(
            f"{file.place} has {len(file.data):,} bytes, and its header promises {promised:,}. "
            "Copy or download it again."
        )
    return np.frombuffer(file.data, kind, offset=start).reshape(shape)
