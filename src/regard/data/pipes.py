"""A text's lines as they come, in memory that does not grow with their number."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from functools import partial
from itertools import chain, islice
from pathlib import Path

from regard.data.archives import read_file
from regard.data.mapped import Spool
from regard.data.pairs.lines import sentences
from regard.data.sources import File, unreadable
from regard.data.text import decode, decoded, lines_of, split_lines
from regard.errors import RegardError

_BLOCK = 1 << 18  # Bytes.
_AS_TEXT = (
    "Save the sentences alone as text, or give the file as standard input to take its lines as "
    "they are. For pairs, `regard evaluate` translates and scores them."
)


def source_lines(source: str) -> Iterator[str]:
    """The sentences that a translator is given."""
    file = read_file(source, whole=False)
    return lines_of(decoded(file)) if source == "-" else sentences(file, _AS_TEXT)


def line_groups(source: str, most: int) -> Iterator[list[str]]:
    """The lines of `source_lines`, up to `most` at a time, and never waiting for a pipe's next."""
    if source != "-" and (os.path.isfile(source) or os.path.isdir(source)):  # noqa: PTH112, PTH113
        yield from grouped(source_lines(source), most)
        return
    place = "standard input" if source == "-" else source
    try:
        with nullcontext(sys.stdin.buffer) if source == "-" else Path(source).open("rb") as pipe:
            blocks = iter(partial(getattr(pipe, "read1", pipe.read), _BLOCK), b"")
            for lines in _arriving(blocks, place):
                yield from grouped(lines, most)
    except OSError as error:
        raise unreadable(place, error) from error


def _arriving(blocks: Iterator[bytes], place: str) -> Iterator[Iterator[str]]:
    """Lines of UTF-8 are given at once. Any other encoding or packing can only be judged whole."""
    given, rest = 0, b""
    proof = b""  # A line that showed this to be UTF-8, and not just ASCII.
    for block in blocks:
        rest += block
        whole = rest[: rest.rfind(b"\n") + 1]
        lines = None if b"\0" in rest else _as_utf8(whole, place)
        if lines is None or len(rest) - len(whole) > _BLOCK:
            break
        yield iter(lines)
        proof = proof or next((line for line in whole.split(b"\n") if not line.isascii()), b"")
        given, rest = given + len(lines), rest[len(whole) :]
    else:
        blocks = iter(())
        if not rest:
            return
    # Blank lines stand for those that are gone, so that a message has the right number.
    gone = [proof, *(b"\n" * min(_BLOCK, given - n) for n in range(0, given, _BLOCK))]
    yield islice(_lines(File(place, Spool(chain(gone, [rest], blocks)))), given, None)


def _as_utf8(content: bytes, place: str) -> list[str] | None:
    try:
        content.decode()
        return split_lines(decode(File(place, content)))
    except (UnicodeDecodeError, RegardError):
        return None


def _lines(source: File) -> Iterator[str]:
    return lines_of(decoded(read_file(source, whole=False)))


def grouped(lines: Iterable[str], most: int) -> Iterator[list[str]]:
    left = iter(lines)
    return iter(lambda: list(islice(left, most)), [])
