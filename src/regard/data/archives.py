"""gzip and zip, which are known by their content, and unpacked within the limits."""

import gzip
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import IO

from regard.data import limits
from regard.data.sources import CLUTTER, File, Source, blocks_of, kept, load, too_many
from regard.errors import RegardError

GZIP = b"\x1f\x8b"
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")


def read_file(path: Source, whole: bool = True) -> File:
    """The one data file at `path`, which may be packed. Unless read `whole`, it stays on disk."""
    (file,) = _Unpacker(load(path, whole)).files(most=1)
    return file


def each_file(path: Source, most: int) -> Iterator[File]:
    """The data files, from one to `most`, in a file or an archive, each unpacked in its turn."""
    return _Unpacker(load(path, whole=False)).files(most)


def is_office(file: File) -> bool:
    """Whether this is a workbook or a document: a zip that unpacking leaves whole."""
    if file.head(4) not in _ZIP:
        return False
    with _unpacking(file.place), file.open() as stream, zipfile.ZipFile(stream) as archive:
        return bool({"[Content_Types].xml", "mimetype"} & set(archive.namelist()))


def check_zip(stream: IO[bytes], place: str, fix: str = "Unpack it first") -> None:
    """`zipfile` gives no more of a member than its declared size, so those can be trusted."""
    with zipfile.ZipFile(stream) as archive:
        size = sum(member.file_size for member in archive.infolist())
    limits.check_unpacked(size, stream.seek(0, os.SEEK_END), place, fix)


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
                inner = File(file.place, kept(self._gunzipped(file), self._whole))
                yield from self._within(inner, most, layer + 1)
            elif file.head(4) in _ZIP and not is_office(file):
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
                    inner = File(f"{file.place}/{name}", kept(blocks_of(member), self._whole))
                yield from self._within(inner, most // len(names), layer + 1)

    def _count(self, size: int) -> None:
        self._unpacked += size
        limits.check_unpacked(self._unpacked, self._packed, self._outer.place)


def gunzipped(stream: IO[bytes], place: str) -> Iterator[bytes]:
    """gzip declares no size that can be trusted, so it is held to the limit as it is read."""
    with gzip.GzipFile(fileobj=stream) as packed:
        for block in blocks_of(packed):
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
