"""The one text layer under every reader: encodings, line ends and Unicode normal form."""

import codecs
import re
import unicodedata
from collections.abc import Iterable, Iterator

from regard.data.archives import read_file
from regard.data.encodings import survey
from regard.data.sources import File, Source

# Up to the last character that neither ends a CRLF nor can compose with the one before it.
_SETTLED = re.compile(r".*[^\r](?=[\x00-\x7f\u4e00-\u9fff])", re.DOTALL)
_ENDLESS_ACCENTS = re.compile(r"([^\x00-\u02ff\w]{100})")


def read_lines(path: Source) -> list[str]:
    """The lines of a plain, gzipped or zipped text file, blank ones included.

    "-" is standard input. `decode` gives the rules for encodings and line ends.
    """
    return split_lines(decode(read_file(path)))


def split_lines(text: str) -> list[str]:
    """Cut decoded text at LF only: `str.splitlines` would also cut at U+2028 and U+0085."""
    return text.removesuffix("\n").split("\n") if text else []


def lines_of(chunks: Iterable[str], longest: int | None = None) -> Iterator[str]:
    """As `split_lines` of the joined chunks, with each line cut short at `longest` characters."""
    rest = ""
    for chunk in chunks:
        text = rest + chunk
        lines = text.split("\n")
        if longest and len(text) > longest:
            lines = [line[:longest] for line in lines]
        rest = lines.pop()
        yield from lines
    if rest:
        yield rest


def decode(file: File) -> str:
    """UTF-8, UTF-16 or Windows-1252 as NFC text whose lines end in LF.

    LF or CRLF ends a line; CR alone does so only in a file with no LF.
    """
    return "".join(decoded(file))


def decoded(file: File, long_lines: bool = False) -> Iterator[str]:
    """The same text in chunks. The whole file is checked before the first is given.

    A caller that never holds a whole line may allow `long_lines`.
    """
    encoding, line_end = survey(file, long_lines)
    for index, chunk in enumerate(_settled(codecs.iterdecode(file.blocks(), encoding))):
        text = chunk.replace(line_end, "\n")
        # Files joined end to end keep a byte-order mark at the start of each part.
        text = (text if index else text.lstrip("\ufeff")).replace("\n\ufeff", "\n")
        yield composed(text)


def composed(text: str) -> str:
    """In NFC. Accents are sorted in quadratic time, so a run of them is taken a part at a time."""
    if text.isascii():
        return text
    return "".join(unicodedata.normalize("NFC", part) for part in _ENDLESS_ACCENTS.split(text))


def _settled(chunks: Iterable[str]) -> Iterator[str]:
    """The same text, cut only where the two sides can be normalised apart."""
    rest = ""
    for chunk in chunks:
        if found := _SETTLED.match(chunk):
            yield rest + found[0]
            rest = chunk[found.end() :]
        else:
            rest += chunk
    yield rest
