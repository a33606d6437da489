"""From a path to the bytes behind it: standard input, gzip, zip and folders."""

import gzip
import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from regard.errors import RegardError

# What travels beside the data: hidden files, an operating system's records, notes for readers.
CLUTTER = re.compile(
    r"[.~].*|__macosx|thumbs\.db|desktop\.ini"
    r"|_*(read_?me|about|licen[cs]e|copying|citation)(\.(txt|md|rst|html|pdf|cff))?",
    re.IGNORECASE,
)
# An archive may hold another, but one that holds itself must not be unpacked for ever.
_MOST_LAYERS = 4
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")


@dataclass(frozen=True)
class File:
    """Unpacked bytes, with the place that messages give for them."""

    place: str
    data: bytes

    @property
    def name(self) -> str:
        """The file's own name in lower case, without folders or `.gz`."""
        return Path(self.place).name.lower().removesuffix(".gz")

    @property
    def is_office(self) -> bool:
        """Whether this is a workbook or a document: a zip that unpacking leaves whole."""
        if not self.data.startswith(_ZIP):
            return False
        with zipfile.ZipFile(io.BytesIO(self.data)) as archive:
            return bool({"[Content_Types].xml", "mimetype"} & set(archive.namelist()))


def read_file(path: str | Path) -> File:
    """The one data file at `path`, which may be packed. "-" is standard input."""
    return _unpack(_load(path), most=1)[0]


def read_files(path: str | Path, most: int) -> list[File]:
    """The data files, at least one and up to `most`, in a file, an archive or a folder."""
    if str(path) == "-" or not os.path.isdir(path):  # noqa: PTH112 (which never raises)
        return _unpack(_load(path), most)
    names = data_names(path)
    _check_count(str(path), names, most, "Give the path of the file to read")
    if len(names) == 1:
        return _unpack(_load(Path(path, names[0])), most)
    return [read_file(Path(path, name)) for name in names]


def data_names(folder: str | Path) -> list[str]:
    """The names of the files in a folder that are not clutter, in order."""
    try:
        entries = sorted(Path(folder).iterdir())
        return [e.name for e in entries if e.is_file() and not CLUTTER.fullmatch(e.name)]
    except OSError as error:
        raise unreadable(folder, error) from error


def _load(path: str | Path) -> File:
    try:
        if str(path) == "-":
            return File("standard input", sys.stdin.buffer.read())
        return File(str(path), Path(path).read_bytes())
    except OSError as error:
        raise unreadable(path, error) from error


def unreadable(path: str | Path, error: OSError) -> RegardError:
    if isinstance(error, FileNotFoundError):
        return RegardError(f"{path} does not exist. Check the spelling and the current folder.")
    if isinstance(error, IsADirectoryError):
        return RegardError(f"{path} is a folder. Give the path of a file inside it.")
    return RegardError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.")


def _unpack(file: File, most: int, layer: int = 0) -> list[File]:
    if layer > _MOST_LAYERS:
        raise RegardError(f"{file.place} is packed over {_MOST_LAYERS} times. Unpack it first.")
    try:
        if file.data.startswith(b"\x1f\x8b"):
            inner = [File(file.place, gzip.decompress(file.data))]
        elif file.data.startswith(_ZIP) and not file.is_office:
            inner = _unzip(file, most)
        else:
            return [file]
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
    return [part for each in inner for part in _unpack(each, most // len(inner), layer + 1)]


def _unzip(file: File, most: int) -> list[File]:
    with zipfile.ZipFile(io.BytesIO(file.data)) as archive:
        names = sorted(
            name
            for name in archive.namelist()
            if not name.endswith("/") and not any(map(CLUTTER.fullmatch, PurePosixPath(name).parts))
        )
        _check_count(file.place, names, most, "Unpack it and give the path of the file to read")
        return [File(f"{file.place}/{name}", archive.read(name)) for name in names]


def _check_count(place: str, names: Sequence[str], most: int, fix: str) -> None:
    if not names:
        raise RegardError(f"{place} holds no data file. Give the path of the file to read.")
    if len(names) > most:
        listed = ", ".join(names[:8]) + (", ..." if len(names) > 8 else "")
        twice = ", or give --data twice for two aligned files, source first" if most == 2 else ""
        raise RegardError(f"{place} holds {len(names)} files ({listed}). {fix}{twice}.")
