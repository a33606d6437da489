"""From a path to the bytes behind it, as they lie: in a file, a folder or standard input."""

import gzip
import io
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from regard.data.mapped import Spool
from regard.errors import RegardError

# What travels beside the data: hidden files, an operating system's records, notes for readers.
CLUTTER = re.compile(
    r"[.~].*|__macosx|thumbs\.db|desktop\.ini|_success|dataset_infos?\.json"
    r"|_*(read_?me|about|licen[cs]e|copying|citation)(\.(txt|md|rst|html|pdf|cff))?",
    re.IGNORECASE,
)
_STANDARD = "standard input"
_BLOCK = 1 << 18  # Bytes.


@dataclass(frozen=True)
class File:
    """Bytes, in memory or on disk, with the place that messages give for them."""

    place: str
    content: bytes | Path | Spool

    @property
    def data(self) -> bytes:
        return self.content if isinstance(self.content, bytes) else b"".join(self.blocks())

    @property
    def size(self) -> int:
        with self.open() as stream:
            return stream.seek(0, os.SEEK_END)

    @property
    def own_name(self) -> str:
        return Path(self.place).name

    @property
    def name(self) -> str:
        """The file's own name in lower case, without `.gz`."""
        return self.own_name.lower().removesuffix(".gz")

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        if isinstance(self.content, Spool):
            yield self.content.rewound()
            return
        try:
            content = self.content
            stream = io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")
        except OSError as error:
            raise unreadable(self.place, error) from error
        with stream:
            yield stream

    def head(self, size: int) -> bytes:
        return next(self.blocks(size), b"")

    def blocks(self, size: int | None = None) -> Iterator[bytes]:
        with self.open() as stream:
            try:
                for block in blocks_of(stream, size):
                    reached = stream.tell()
                    yield block
                    stream.seek(reached)  # All the readers of a spool share its one position.
            except OSError as error:
                raise unreadable(self.place, error) from error


Source = str | Path | File  # A path, "-" for standard input, or what `rereadable` made of one.


def rereadable(path: str) -> Source:
    """Standard input and pipes give their bytes only once, so they are copied."""
    return path if is_folder(path) else load(path, whole=False)


def packed_files(path: Source) -> list[File]:
    """The file, or a folder's data files in order, with nothing unpacked."""
    paths = _data_paths(Path(str(path))) if is_folder(path) else [path]
    return [load(each, whole=False) for each in paths]


def folders_beside(file: File) -> list[str]:
    """Those that `packed_files` passed over, in the folder in which it found this file."""
    entries = sorted(Path(file.place).parent.iterdir())
    return [entry.name for entry in entries if entry.is_dir() and not CLUTTER.fullmatch(entry.name)]


def short_name(path: Source) -> str:
    return Path(place_at(path)).absolute().name


def _data_paths(folder: Path) -> list[Path]:
    """The files in a folder that are not clutter, in order; or else those in its only folder."""
    try:
        entries = [e for e in sorted(folder.iterdir()) if not CLUTTER.fullmatch(e.name)]
        if files := [entry for entry in entries if entry.is_file()]:
            return files
        folders = [entry for entry in entries if entry.is_dir()]
    except OSError as error:
        raise unreadable(folder, error) from error
    if len(folders) == 1 and not folders[0].is_symlink():
        return _data_paths(folders[0])
    only = f", only the folders {listing([each.name for each in folders])}" if folders else ""
    raise RegardError(f"{folder} holds no data file{only}. Give the path of the one to read.")


def is_folder(path: Source) -> bool:
    return not isinstance(path, File) and str(path) != "-" and os.path.isdir(path)  # noqa: PTH112


def listing(names: Sequence[str]) -> str:
    """The first few, for a message."""
    return ", ".join(names[:8]) + ", ..." * (len(names) > 8)


def too_many(path: Source, names: Sequence[str], otherwise: str = "") -> RegardError:
    unpack = "Give" if is_folder(path) else "Unpack it and give"
    return RegardError(
        f"{place_at(path)} holds {len(names):,} files ({listing(names)}). {unpack} the path of the "
        f"file to read{otherwise}."
    )


def place_at(path: Source) -> str:
    return path.place if isinstance(path, File) else _STANDARD if str(path) == "-" else str(path)


def load(path: Source, whole: bool) -> File:
    """Unless read `whole`, it stays on disk."""
    if isinstance(path, File):
        return path
    try:
        if str(path) == "-":
            return File(_STANDARD, kept(blocks_of(sys.stdin.buffer), whole))
        if whole:
            return File(str(path), Path(path).read_bytes())
        with Path(path).open("rb") as stream:
            on_disk = Path(path).is_file()
            return File(str(path), Path(path) if on_disk else Spool(blocks_of(stream)))
    except OSError as error:
        raise unreadable(path, error) from error


def blocks_of(stream: IO[bytes] | gzip.GzipFile, size: int | None = None) -> Iterator[bytes]:
    return iter(lambda: stream.read(size or _BLOCK), b"")


def kept(blocks: Iterable[bytes], whole: bool) -> bytes | Spool:
    return b"".join(blocks) if whole else Spool(blocks)


def unreadable(path: str | Path, error: OSError) -> RegardError:
    if isinstance(error, FileNotFoundError):
        return RegardError(f"{path} does not exist. Check the spelling and the current folder.")
    if isinstance(error, IsADirectoryError):
        return RegardError(f"{path} is a folder. Give the path of a file inside it.")
    return RegardError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.")
