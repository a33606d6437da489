"""The one text layer under every reader: encodings, line ends and Unicode normal form."""

import codecs
import re
import unicodedata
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


def read_lines(path: str | Path) -> list[str]:
    """The lines of a plain, gzipped or zipped text file, blank ones included.

    "-" is standard input. `decode` gives the rules for encodings and line ends.
    """
    return split_lines(decode(read_file(path)))


def split_lines(text: str) -> list[str]:
    """Cut decoded text at LF only: `str.splitlines` would also cut at U+2028 and U+0085."""
    return text.removesuffix("\n").split("\n") if text else []


def decode(file: File) -> str:
    """UTF-8, UTF-16 or Windows-1252 as NFC text whose lines end in LF.

    LF or CRLF ends a line; CR alone does so only in a file with no LF.
    """
    if file.is_office:
        raise RegardError(
            f"{file.place} is a spreadsheet or an office document. Save it as CSV in UTF-8."
        )
    try:
        text = file.data.decode(encoding := _unicode_encoding(file.data))
    except UnicodeDecodeError as error:
        if encoding != "UTF-8" or not _is_windows_1252(file.data):
            before = file.data[: error.start].decode(encoding)
            cause = f"byte 0x{file.data[error.start]:02X} is not valid {encoding}"
            raise _not_text(file, before, cause) from error
        warn(f"{file.place} is not UTF-8, so it was read as Windows-1252.")
        text = file.data.decode("cp1252")
    if "\0" in text:
        raise _not_text(file, text[: text.index("\0")], "there is a NUL character")
    text = text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")
    # Files joined end to end keep a byte-order mark at the start of each part.
    return unicodedata.normalize("NFC", text.lstrip("\ufeff").replace("\n\ufeff", "\n"))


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


def _is_windows_1252(data: bytes) -> bool:
    """Whether bytes that are not valid UTF-8 are Western text, rather than UTF-8 with damage."""
    return (
        not data.startswith(codecs.BOM_UTF8)
        and not _NOT_WESTERN.search(data)
        and _UTF8_BY_CHANCE.sub(b" ", data).decode(errors="ignore").isascii()
        and data.translate(None, bytes(range(128))) not in _DAMAGE
    )


def _not_text(file: File, before: str, cause: str) -> RegardError:
    line = 1 + (before.count("\n") or before.count("\r"))
    return RegardError(
        f"{file.place}, line {line}: {cause}, so the file is damaged, binary or in an unknown "
        "encoding. Mend that line, or save the file as UTF-8 text."
    )
