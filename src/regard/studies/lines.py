"""A command's input and output files.

A name of "-" is standard input or output. Whatever is written is UTF-8 with LF.
"""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from regard.data.pipes import grouped
from regard.errors import RegardError
from regard.training import files, folder

Name = str | Path
Write = Callable[[str], None]
_AT_ONCE = 1024  # Lines.
_NOT_TEXT = (".gz", ".zip", ".bz2", ".xz", ".zst", ".7z", ".tar", ".tgz", ".safetensors")


def check_places(
    inputs: Iterable[Name], outputs: Mapping[str, Name | None], of: str = "--input"
) -> None:
    """Before the work, so that none is wasted and no input or run is overwritten."""
    read = [_resolved(name) for name in inputs if str(name) != "-"]
    taken = dict.fromkeys(read, of)
    for flag, name in outputs.items():
        if name is None:
            continue
        path = _resolved(name)
        if (other := taken.setdefault(path, flag)) != flag:
            raise RegardError(f"{other} and {flag} are both {name}. Give {flag} another file.")
        if str(name) == "-":
            continue
        if path.is_dir() or not path.parent.is_dir():
            raise RegardError(f"Cannot write {name}: give {flag} a file in a folder that exists.")
        if keeper := folder.keeper_of(path):
            raise RegardError(f"{name} belongs to the work in {keeper}. Give {flag} another file.")
        if path.is_file() and any(map(path.is_relative_to, read)) and not _is_open_as(path, 1):
            raise RegardError(
                f"{name} is in the folder of {of}, and may be part of it. Give {flag} another "
                "file, or delete that one first."
            )
        if (suffix := Path(name).suffix.lower()) in _NOT_TEXT:
            raise RegardError(f"{flag} gets plain text, not a {suffix} file. Give it another name.")


def _resolved(name: Name) -> Path:
    return Path(name if str(name) == "-" else os.path.realpath(name))


@contextmanager
def writing(*names: Name) -> Iterator[list[Write]]:
    """A pipe or a device gets each text at once. Files are replaced once all are complete."""
    with ExitStack() as stack:
        streams = {name: _stream(name, stack) for name in names}
        paths = {name: _resolved(name) for name in names if streams[name] is None}
        drafts = dict(
            zip(paths, stack.enter_context(files.replacing(*paths.values())), strict=True)
        )
        yield [partial(_write, streams[name] or drafts[name], name) for name in names]


def joined(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def write_lines(name: Name, lines: Iterable[str]) -> None:
    with writing(name) as (write,):
        for group in grouped(lines, _AT_ONCE):
            write(joined(group))


def _stream(name: Name, stack: ExitStack) -> IO[bytes] | None:
    """None for a file that can be replaced."""
    path = Path(name)
    if str(name) == "-" or _is_open_as(path, 1):
        return sys.stdout.buffer
    if _is_open_as(path, 2):
        return sys.stderr.buffer
    if path.exists() and not path.is_file():
        return stack.enter_context(path.open("wb", buffering=0))
    return None


def _write(output: IO[bytes] | files.Draft, name: Name, text: str) -> None:
    content = memoryview(files.encoded(text))
    if isinstance(output, files.Draft):
        output.write(content)
        return
    try:
        while content:  # Without a buffer, a stream may take only a part.
            content = content[output.write(content) :]
        output.flush()
    except OSError as error:
        error.filename = "standard output" if str(name) == "-" else name
        raise


def _is_open_as(path: Path, descriptor: int) -> bool:
    """/dev/stdout may lead to a file that the shell opened, which must not be replaced."""
    try:
        return os.path.samestat(path.stat(), os.fstat(descriptor))
    except OSError:
        return False
