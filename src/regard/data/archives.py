"""From a path to the bytes behind it: standard input, gzip, zip and folders."""

import gzip
import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from regard.data.mapped import Spool
from regard.errors import RegardError

# What travels beside the data: hidden files, an operating system's records, notes for readers.
CLUTTER = re.compile(
    r"[.~].*|__macosx|thumbs\.db|desktop\.ini"
    r"|_*(read_?me|about|licen[cs]e|copying|citation)(\.(txt|md|rst|html|pdf|cff))?",
    re.IGNORECASE,
)
# An archive may hold another, but one that holds itself must not be unpacked for ever.
_MOST_LAYERS = 4
_STANDARD = "standard input"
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
        with self.open() as stream, zipfile.ZipFile(stream) as archive:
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
                yield from iter(lambda: stream.read(size or _BLOCK), b"")
            except OSError as error:
                raise unreadable(self.place, error) from error


Source = str | Path | File  # A path, "-" for standard input, or what `rereadable` made of one.


def read_file(path: Source, whole: bool = True) -> File:
    """The one data file at `path`, which may be packed. Unless read `whole`, it stays on disk."""
    (file,) = _unpack(_load(path, whole), most=1)
    return file


def read_files(path: Source, most: int) -> list[File]:
    """The data files, at least one and up to `most`, in a file, an archive or a folder."""
    return list(each_file(path, most, whole=True))


def each_file(path: Source, most: int, whole: bool = False) -> Iterator[File]:
    """The same files, each unpacked when its turn comes."""
    if not _is_folder(path):
        yield from _unpack(_load(path, whole), most)
        return
    names = data_names(str(path))
    _check_count(str(path), names, most, "Give the path of the file to read")
    for name in names:
        yield from _unpack(_load(Path(str(path), name), whole), 1 if names[1:] else most)


def rereadable(path: str) -> Source:
    """Standard input and pipes give their bytes only once, so they are copied."""
    return path if _is_folder(path) else _load(path, whole=False)


def packed_files(path: Source) -> list[File]:
    """The file, or a folder's data files, with nothing unpacked."""
    if _is_folder(path):
        return [_load(Path(str(path), name), whole=False) for name in data_names(str(path))]
    return [_load(path, whole=False)]


def short_name(path: Source) -> str:
    place = path.place if isinstance(path, File) else _STANDARD if str(path) == "-" else path
    return Path(place).absolute().name


def data_names(folder: str | Path) -> list[str]:
    """The names of the files in a folder that are not clutter, in order."""
    try:
        entries = sorted(Path(folder).iterdir())
        return [e.name for e in entries if e.is_file() and not CLUTTER.fullmatch(e.name)]
    except OSError as error:
        raise unreadable(folder, error) from error


def _is_folder(path: Source) -> bool:
    return not isinstance(path, File) and str(path) != "-" and os.path.isdir(path)  # noqa: PTH112


def _load(path: Source, whole: bool) -> File:
    if isinstance(path, File):
        return path
    try:
        if str(path) == "-":
            return File(_STANDARD, _copy(sys.stdin.buffer, whole))
        if whole:
            return File(str(path), Path(path).read_bytes())
        with Path(path).open("rb") as stream:
            return File(str(path), Path(path) if Path(path).is_file() else _copy(stream, whole))
    except OSError as error:
        raise unreadable(path, error) from error


def _copy(stream: IO[bytes] | gzip.GzipFile, whole: bool) -> bytes | Spool:
    return stream.read() if whole else Spool(iter(lambda: stream.read(_BLOCK), b""))


def unreadable(path: str | Path, error: OSError) -> RegardError:
    if isinstance(error, FileNotFoundError):
        return RegardError(f"{path} does not exist. Check the spelling and the current folder.")
    if isinstance(error, IsADirectoryError):
        return RegardError(f"{path} is a folder. Give the path of a file inside it.")
    return RegardError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.")


def _unpack(file: File, most: int, layer: int = 0) -> Iterator[File]:
    if layer > _MOST_LAYERS:
        raise RegardError(f"{file.place} is packed over {_MOST_LAYERS} times. Unpack it first.")
    whole = isinstance(file.content, bytes)
    try:
        if file.head(2) == b"\x1f\x8b":
            with file.open() as stream, gzip.GzipFile(fileobj=stream) as packed:
                inner = File(file.place, _copy(packed, whole))
            yield from _unpack(inner, most, layer + 1)
        elif file.head(4) in _ZIP and not file.is_office:
            with file.open() as stream, zipfile.ZipFile(stream) as archive:
                names = _members(archive)
                fix = "Unpack it and give the path of the file to read"
                _check_count(file.place, names, most, fix)
                for name in names:
                    with archive.open(name) as member:
                        inner = File(f"{file.place}/{name}", _copy(member, whole))
                    yield from _unpack(inner, most // len(names), layer + 1)
        else:
            yield file
    except RegardError:
        raise
    except RuntimeError as error:  # zipfile's error for a password or an unknown compression.
        raise RegardError(
            f"{file.place} needs a password, or uses an unusual compression. Unpack it first."
        ) from error
    except (OSError, EOFError, ValueError, zipfile.BadZipFile, zlib.error, lzma.LZMAError) as error:
        raise RegardError(
            f"{file.place} is cut short or corrupt ({error}). Copy or download it again."
        ) from error


def _members(archive: zipfile.ZipFile) -> list[str]:
    return sorted(
        name
        for name in archive.namelist()
        if not name.endswith("/") and not any(map(CLUTTER.fullmatch, PurePosixPath(name).parts))
    )


def _check_count(place: str, names: Sequence[str], most: int, fix: str) -> None:
    if not names:
        raise RegardError(f"{place} holds no data file. Give the path of the file to read.")
    if len(names) > most:
        listed = ", ".join(names[:8]) + (", ..." if len(names) > 8 else "")
        twice = ", or give --data twice for two aligned files, source first" if most == 2 else ""
        raise RegardError(f"{place} holds {len(names)} files ({listed}). {fix}{twice}.")
