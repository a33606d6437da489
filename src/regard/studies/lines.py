"""The files of a command that answers line for line.

A name of "-" is standard input or output. Whatever is written is UTF-8 with LF.
"""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from regard.data.text import read_lines
from regard.errors import RegardError
from regard.training import files


def check_places(source: str, outputs: Mapping[str, str | None]) -> None:
    """Before the work, so that none is wasted and no input is overwritten."""
    taken = {} if source == "-" else {Path(source).resolve(): "--input"}
    for flag, name in outputs.items():
        if name is None:
            continue
        path = Path(name) if name == "-" else Path(name).resolve()
        if (other := taken.setdefault(path, flag)) != flag:
            raise RegardError(f"{other} and {flag} are both {name}. Give {flag} another file.")
        if path.is_dir() or not path.parent.is_dir():
            raise RegardError(f"Cannot write {name}: give {flag} a file in a folder that exists.")


def read_input(source: str, item: str) -> list[str]:
    if source == "-" and sys.stdin.isatty():
        print(f"Type one {item} on each line, then Ctrl-D.", file=sys.stderr)
    return read_lines(source)


def write_lines(name: str, lines: list[str]) -> None:
    content, path = "".join(f"{line}\n" for line in lines).encode(), Path(name)
    if name == "-" or _is_open_as(path, 1):
        sys.stdout.buffer.write(content)
        sys.stdout.flush()
    elif _is_open_as(path, 2):
        sys.stderr.buffer.write(content)
        sys.stderr.flush()
    elif path.exists() and not path.is_file():  # A pipe or a device cannot be replaced.
        path.write_bytes(content)
    else:
        files.write(path.resolve(), content)


def _is_open_as(path: Path, descriptor: int) -> bool:
    """/dev/stdout may lead to a file that the shell opened, which must not be replaced."""
    try:
        return os.path.samestat(path.stat(), os.fstat(descriptor))
    except OSError:
        return False
