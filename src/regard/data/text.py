"""The one text layer under every reader: encodings, line ends and Unicode normal form."""

import codecs
import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from regard.data.archives import File, read_file
from regard.errors import RegardError, warn

# UTF-32 comes first because its little-endian mark begins with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "UTF-32-LE",
    codecs.BOM_UTF32_BE: "UTF-32-BE",
    codecs.BOM_UTF16_LE: "UTF-16-LE",
    codecs.BOM_UTF16_BE: "UTF-16-BE",
    codecs.BOM_UTF8: "UTF-8",
}
# Control codes, bytes that Windows-1252 leaves undefined, and the whole words of accented
# letters that other alphabets turn into.
_NOT_WESTERN = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f\x81\x8d\x8f\x90\x9d]|[\xc0-\xff]{5}")
# In Windows-1252 an accented letter before punctuation, as in "été »", can be valid UTF-8.
_UTF8_BY_CHANCE = re.compile(rb"[\xc4-\xf4][\x85\x91-\x94\x96\x97\x99\xa0\xab\xae\xbb]+")
# As the only non-ASCII byte of a file, one of these is damage far more often than a letter.
_DAMAGE = (b"\xc2", b"\xc3", b"\xfe", b"\xff")
_ASCII, _NOT_ASCII = bytes(range(128)), bytes(range(128, 256))
# Up to the last character that neither ends a CRLF nor can compose with the one before it.
_SETTLED = re.compile(r".*[^\r](?=[\x00-\x7f\u4e00-\u9fff])", re.DOTALL)


def read_lines(path: str | Path) -> list[str]:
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


def decoded(file: File) -> Iterator[str]:
    """The same text in chunks. The whole file is checked before the first is given."""
    if file.is_office:
        raise RegardError(
            f"{file.place} is a spreadsheet or an office document. Save it as CSV in UTF-8."
        )
    encoding, line_end = _survey(file, _unicode_encoding(file.head(2000)))
    for index, chunk in enumerate(_settled(codecs.iterdecode(file.blocks(), encoding))):
        text = chunk.replace(line_end, "\n")
        # Files joined end to end keep a byte-order mark at the start of each part.
        text = (text if index else text.lstrip("\ufeff")).replace("\n\ufeff", "\n")
        yield unicodedata.normalize("NFC", text)


def _survey(file: File, encoding: str) -> tuple[str, str]:
    """The file's true encoding, and the line end that is to become LF."""
    decoder = codecs.getincrementaldecoder(encoding)()
    feeds = returns = nul_line = 0

    def line_after(text: str) -> int:
        return 1 + (feeds + text.count("\n") or returns + text.count("\r"))

    for block in chain(file.blocks(), [b""]):
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeDecodeError as error:
            if encoding == "UTF-8" and _is_windows_1252(file):
                warn(f"{file.place} is not UTF-8, so it was read as Windows-1252.")
                return _survey(file, "cp1252")
            line = line_after(error.object[: error.start].decode(encoding))
            cause = f"byte 0x{error.object[error.start]:02X} is not valid {encoding}"
            raise _not_text(file, line, cause) from error
        if not nul_line and "\0" in text:
            nul_line = line_after(text[: text.index("\0")])
        feeds += text.count("\n")
        returns += 0 if feeds else text.count("\r")
    if nul_line:
        raise _not_text(file, nul_line, "there is a NUL character")
    return encoding, "\r\n" if feeds else "\r"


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


def _unicode_encoding(data: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows as a zero in every other byte of Latin text.
    even, odd = data[0:2000:2], data[1:2000:2]
    for high, low, encoding in ((odd, even, "UTF-16-LE"), (even, odd, "UTF-16-BE")):
        if high.count(0) > 0.7 * len(low) and 0 not in low:
            return encoding
    return "UTF-8"


def _is_windows_1252(file: File) -> bool:
    """Whether bytes that are not valid UTF-8 are Western text, rather than UTF-8 with damage."""
    if file.head(3) == codecs.BOM_UTF8:
        return False
    rest = letters = b""
    for block in chain(file.blocks(), [b""]):
        data = rest + block
        if _NOT_WESTERN.search(data):
            return False
        # A run of letters is judged whole, so one that ends a block waits for the next.
        whole = data.rstrip(_NOT_ASCII) if block else data
        if not _UTF8_BY_CHANCE.sub(b" ", whole).decode(errors="ignore").isascii():
            return False
        rest, letters = data[len(whole) :], (letters + block.translate(None, _ASCII))[:2]
    return letters not in _DAMAGE


def _not_text(file: File, line: int, cause: str) -> RegardError:
    return RegardError(
        f"{file.place}, line {line}: {cause}, so the file is damaged, binary or in an unknown "
        "encoding. Mend that line, or save the file as UTF-8 text."
    )
