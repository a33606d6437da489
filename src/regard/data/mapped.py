"""Arrays that grow with a corpus: in memory while they are small, else mapped from unnamed files.

The system may drop a mapped page and read it again, so these take none of the process's own memory.
"""

import io
import mmap
import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from regard.errors import RegardError

Array = NDArray[Any]
CACHE_VARIABLE = "REGARD_CACHE"
_MOST_IN_MEMORY = 1 << 20  # Bytes.
_BLOCK = 1 << 15  # Rows.


def cache_folder() -> Path:
    if chosen := os.environ.get(CACHE_VARIABLE):
        return Path(chosen).expanduser()
    try:
        return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "regard")
    except RuntimeError:  # A container's user may have no home.
        return Path(tempfile.gettempdir(), "regard")


class Spool:
    """Bytes that are written in order, and then read as a file or as an array."""

    def __init__(self, parts: Iterable[bytes | Array] = ()) -> None:
        self._file: IO[bytes] = io.BytesIO()
        self._folder: Path | None = None
        self.size = 0
        for part in parts:
            self.write(part)

    def write(self, part: bytes | Array) -> None:
        try:
            self.size += self._file.write(part if isinstance(part, bytes) else part.tobytes())
            if self._folder is None and self.size > _MOST_IN_MEMORY:
                self._move_to_disk()
        except OSError as error:
            raise self._no_room(error) from error

    def rewound(self) -> IO[bytes]:
        try:
            self._file.seek(0)
        except OSError as error:  # Which writes what was buffered.
            raise self._no_room(error) from error
        return self._file

    def array(self, dtype: DTypeLike) -> Array:
        """It may be changed in place, and outlives the spool."""
        file = self.rewound()
        if self._folder is None:
            return np.frombuffer(bytearray(file.read()), dtype)
        return np.frombuffer(mmap.mmap(file.fileno(), 0), dtype)

    def _move_to_disk(self) -> None:
        """The cache's folder comes first, since the temporary one is often held in memory."""
        held = self.rewound().read()
        try:
            self._folder = cache_folder()
            self._folder.mkdir(parents=True, exist_ok=True)
            self._file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
        except OSError:
            self._folder = Path(tempfile.gettempdir())
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, _close, self._file)
        self._file.write(held)

    def _no_room(self, error: OSError) -> RegardError:
        return RegardError(
            f"Could not write the corpus's working files in {self._folder}: {error.strerror}. "
            f"Make room there, or set {CACHE_VARIABLE} to a folder that has some."
        )


def _close(file: IO[bytes]) -> None:
    with suppress(OSError):  # On a full disk it fails again to write its buffer.
        file.close()


def spans(count: int) -> Iterator[slice]:
    """`count` rows in blocks, on which arithmetic makes only small arrays."""
    return (slice(first, min(first + _BLOCK, count)) for first in range(0, count, _BLOCK))


def blocks(array: Array) -> Iterator[Array]:
    return (array[span] for span in spans(len(array)))


def joined(parts: Iterable[Any], dtype: DTypeLike = np.int64) -> Array:
    """As `np.concatenate`, of arrays or lists."""
    return Spool(np.asarray(part, dtype) for part in parts).array(dtype)


def zeros(count: int, dtype: DTypeLike = np.int64) -> Array:
    # Written out, since a write to a hole in a mapped file kills the process on a full disk.
    return joined((np.zeros(span.stop - span.start, dtype) for span in spans(count)), dtype)


def permutation(count: int, random: np.random.Generator) -> Array:
    """The same as `random.permutation(count)`."""
    order = joined(np.arange(span.start, span.stop) for span in spans(count))
    random.shuffle(order)
    return order


def run_starts(rows: Array) -> Iterator[Array]:
    """In blocks, the indices of the rows that differ from the one before, and of the first."""
    yield np.arange(min(len(rows), 1))
    for span in spans(len(rows) - 1):
        differs = rows[1:][span] != rows[span]
        yield span.start + 1 + np.flatnonzero(differs.reshape(len(differs), -1).any(axis=1))


def unique(parts: Iterable[Any]) -> Array:
    """As `np.unique`, of the integers in arrays or lists."""
    values = joined(parts)
    values.sort()
    return joined(values[starts] for starts in run_starts(values))
