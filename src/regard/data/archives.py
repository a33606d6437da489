"""From a path to the bytes behind it: standard input, gzip, zip and folders."""

import gzip
import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from regard.data import limits
from regard.data.mapped import Spool
from regard.errors import RegardError

# What travels beside the data: hidden files, an operating system's records, notes for readers.
CLUTTER = re.compile(
    r"[.~].*|__macosx|thumbs\.db|desktop\.ini|_success|dataset_infos?\.json"
    r"|_*(read_?me|about|licen[cs]e|copying|citation)(\.(txt|md|rst|html|pdf|cff))?",
    re.IGNORECASE,
)
PARQUET = b"PAR1\x15"  # Its mark, and the first byte of what follows.
_STANDARD = "standard input"
GZIP = b"\x1f\x8b"
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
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
    def name(self) -> str:
        """The file's own name in lower case, without folders or `.gz`."""
        return Path(self.place).name.lower().removesuffix(".gz")

    @property
    def is_office(self) -> bool:
        """Whether this is a workbook or a document: a zip that unpacking leaves whole."""
        if self.head(4) not in _ZIP:
            return False
        with _unpacking(self.place), self.open() as stream, zipfile.ZipFile(stream) as archive:
            return bool({"[Content_Types].xml", "mimetype"} & set(archive.namelist()))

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
                yield from _blocks(stream, size)
            except OSError as error:
                raise unreadable(self.place, error) from error


Source = str | Path | File  # A path, "-" for standard input, or what `rereadable` made of one.


def read_file(path: Source, whole: bool = True) -> File:
    """The one data file at `path`, which may be packed. Unless read `whole`, it stays on disk."""
    (file,) = _Unpacker(_load(path, whole)).files(most=1)
    return file


def each_file(path: Source, most: int) -> Iterator[File]:
    """The data files, from one to `most`, in a file or an archive, each unpacked in its turn."""
    return _Unpacker(_load(path, whole=False)).files(most)


def rereadable(path: str) -> Source:
    """Standard input and pipes give their bytes only once, so they are copied."""
    return path if is_folder(path) else _load(path, whole=False)


def packed_files(path: Source) -> list[File]:
    """The file, or a folder's data files in order, with nothing unpacked."""
    paths = data_paths(Path(str(path))) if is_folder(path) else [path]
    return [_load(each, whole=False) for each in paths]


def short_name(path: Source) -> str:
    return Path(place_at(path)).absolute().name


def data_paths(folder: Path) -> list[Path]:
    """The files in a folder that are not clutter, in order; or else those in its only folder."""
    try:
        entries = [e for e in sorted(folder.iterdir()) if not CLUTTER.fullmatch(e.name)]
        if files := [entry for entry in entries if entry.is_file()]:
            return files
        folders = [entry for entry in entries if entry.is_dir()]
    except OSError as error:
        raise unreadable(folder, error) from error
    if len(folders) == 1 and not folders[0].is_symlink():
        return data_paths(folders[0])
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


def check_zip(stream: IO[bytes], place: str, fix: str = "Unpack it first") -> None:
    """`zipfile` gives no more of a member than its declared size, so those can be trusted."""
    with zipfile.ZipFile(stream) as archive:
        size = sum(member.file_size for member in archive.infolist())
    limits.check_unpacked(size, stream.seek(0, os.SEEK_END), place, fix)


def place_at(path: Source) -> str:
    return path.place if isinstance(path, File) else _STANDARD if str(path) == "-" else str(path)


def _load(path: Source, whole: bool) -> File:
    if isinstance(path, File):
        return path
    try:
        if str(path) == "-":
            return File(_STANDARD, _copy(_blocks(sys.stdin.buffer), whole))
        if whole:
            return File(str(path), Path(path).read_bytes())
        with Path(path).open("rb") as stream:
            on_disk = Path(path).is_file()
            return File(str(path), Path(path) if on_disk else Spool(_blocks(stream)))
    except OSError as error:
        raise unreadable(path, error) from error


def _blocks(stream: IO[bytes] | gzip.GzipFile, size: int | None = None) -> Iterator[bytes]:
    return iter(lambda: stream.read(size or _BLOCK), b"")


def _copy(blocks: Iterable[bytes], whole: bool) -> bytes | Spool:
    return b"".join(blocks) if whole else Spool(blocks)


def unreadable(path: str | Path, error: OSError) -> RegardError:
    if isinstance(error, FileNotFoundError):
        return RegardError(f"{path} does not exist. Check the spelling and the current folder.")
    if isinstance(error, IsADirectoryError):
        return RegardError(f"{path} is a folder. Give the path of a file inside it.")
    return RegardError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.")


class _Unpacker:
    """Holds all that comes out of one file, through any layers, to the limit for its size."""

    def __init__(self, file: File) -> None:
        self._outer, self._packed, self._unpacked = file, file.size, 0
        self._whole = isinstance(file.content, bytes)

    def files(self, most: int) -> Iterator[File]:
        return self._within(self._outer, most, 0)

    def _within(self, file: File, most: int, layer: int) -> Iterator[File]:
        if layer > limits.MOST_LAYERS:
            raise RegardError(
                f"{file.place} is packed over {limits.MOST_LAYERS} times. Unpack it first."
            )
        with _unpacking(file.place):
            if file.head(2) == GZIP:
                inner = File(file.place, _copy(self._gunzipped(file), self._whole))
                yield from self._within(inner, most, layer + 1)
            elif file.head(4) in _ZIP and not file.is_office:
                yield from self._members(file, most, layer)
            else:
                yield file

    def _gunzipped(self, file: File) -> Iterator[bytes]:
        with file.open() as stream:
            for block in gunzipped(stream, file.place):
                self._count(len(block))
                yield block

    def _members(self, file: File, most: int, layer: int) -> Iterator[File]:
        with file.open() as stream, zipfile.ZipFile(stream) as archive:
            names = sorted(filter(_is_data, archive.namelist()))
            if not names:
                raise RegardError(f"{file.place} holds no data file. Give the file to read.")
            if len(names) > most:
                raise too_many(file, names)
            self._count(sum(archive.getinfo(name).file_size for name in names))
            for name in names:
                with archive.open(name) as member:
                    inner = File(f"{file.place}/{name}", _copy(_blocks(member), self._whole))
                yield from self._within(inner, most // len(names), layer + 1)

    def _count(self, size: int) -> None:
        self._unpacked += size
        limits.check_unpacked(self._unpacked, self._packed, self._outer.place)


def gunzipped(stream: IO[bytes], place: str) -> Iterator[bytes]:
    """gzip declares no size that can be trusted, so it is held to the limit as it is read."""
    with gzip.GzipFile(fileobj=stream) as packed:
        for block in _blocks(packed):
            limits.check_unpacked(packed.tell(), stream.tell(), place)
            yield block


@contextmanager
def _unpacking(place: str) -> Iterator[None]:
    try:
        yield
    except RegardError:
        raise
    except RuntimeError as error:  # zipfile's error for a password or an unknown compression.
        raise RegardError(
            f"{place} needs a password, or uses an unusual compression. Unpack it first."
        ) from error
    except (OSError, EOFError, ValueError, zipfile.BadZipFile, zlib.error, lzma.LZMAError) as error:
        raise RegardError(
            f"{place} is cut short or corrupt ({error}). Copy or download it again."
        ) from error


def _is_data(member: str) -> bool:
    parts = PurePosixPath(member.replace("\\", "/")).parts  # As some Windows tools write it.
    return not member.endswith(("/", "\\")) and not any(map(CLUTTER.fullmatch, parts))
