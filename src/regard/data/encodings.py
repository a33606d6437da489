"""Whether a file is text, in which encoding, and with which line ends."""

import codecs
import re
from contextlib import suppress
from itertools import chain

from regard.data import limits
from regard.data.archives import is_office
from regard.data.sources import File
from regard.errors import RegardError, warn

PARQUET = b"PAR1\x15"  # Its mark, and the first byte of what follows.
_UNPACK = "Unpack it first, or pack it with gzip or zip"
_OTHER_FORMATS = {
    re.escape(PARQUET): "a Parquet table. Give a text file here",
    rb"\xd0\xcf\x11\xe0": "an old .xls workbook, or has a password. Save it as .xlsx or CSV",
    rb"\xde\x12\x04\x95": "a compiled .mo catalogue. Give the .po file",
    rb"version https://git-lfs": "a pointer to a file in Git LFS. Fetch that with `git lfs pull`",
    rb"\{\\rtf1": "Rich Text. Save it as plain text",
    rb"ARROW1\0|\xff{4}..\0\0": "an Arrow file. Save it as Parquet",
    rb".{257}ustar[\0 ][0 ][0\0]": f"a tar archive. {_UNPACK}",
    rb"BZh.1AY|\xfd7zXZ|\(\xb5/\xfd|7z\xbc\xaf": f"packed with bzip2, xz, zstd or 7z. {_UNPACK}",
}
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
_DECLARED = re.compile(
    rb"""\A\s*<\?xml[^>]*?encoding\s*=\s*["']([\w-]+)|^"Content-Type:.*charset=([\w-]+)""",
    re.MULTILINE,
)
# As `codecs` names them. It also has names for what is no encoding of text.
_LEGACY = ("iso8859", "cp", "koi8", "mac", "shift_jis", "euc", "gb", "big5", "tis")
_MANY_RETURNS = 10  # For each LF.
_OPENING = 1 << 16  # Bytes.


def survey(file: File, long_lines: bool) -> tuple[str, str]:
    """The file's encoding, and the line end that is to become LF. It checks the whole file."""
    _refuse_other_formats(file)
    return _survey(file, _unicode_encoding(file.head(2000)), long_lines)


def opening(file: File) -> str:
    """The start of a file, decoded well enough to tell its format."""
    head = file.head(_OPENING)
    return head.decode(_unicode_encoding(head), "replace").lstrip("\ufeff")


def _refuse_other_formats(file: File) -> None:
    if is_office(file):
        raise RegardError(
            f"{file.place} is a spreadsheet or an office document. Save it as text or CSV."
        )
    head = file.head(300)
    for mark, verdict in _OTHER_FORMATS.items():
        if re.match(mark, head, re.DOTALL):
            raise RegardError(f"{file.place} is {verdict}.")


def _survey(file: File, encoding: str, long_lines: bool) -> tuple[str, str]:
    decoder = codecs.getincrementaldecoder(encoding)()
    feeds = returns = nul_line = unbroken = 0

    def line_after(text: str) -> int:
        return 1 + (feeds + text.count("\n") or returns + text.count("\r"))

    for block in chain(file.blocks(), [b""]):
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeDecodeError as error:
            if encoding == "UTF-8" and (legacy := _legacy_encoding(file)):
                return _survey(file, legacy, long_lines)
            line = line_after(error.object[: error.start].decode(encoding, "replace"))
            cause = f"byte 0x{error.object[error.start]:02X} is not valid {encoding}"
            raise _not_text(file, line, cause) from error
        if not nul_line and "\0" in text:
            nul_line = line_after(text[: text.index("\0")])
        if not (long_lines or nul_line):
            end = "\n" if feeds or "\n" in text else "\r"
            unbroken += len(text.partition(end)[0])
            limits.check_length(unbroken, f"{file.place}: line {line_after('')}")
            unbroken = len(text.rpartition(end)[2]) if end in text else unbroken
        feeds += text.count("\n")
        returns += text.count("\r")
    if nul_line:
        raise _not_text(file, nul_line, "there is a NUL character")
    if returns > _MANY_RETURNS * feeds > 0:
        warn(
            f"{file.place} has {returns:,} CRs and only {feeds:,} LF, and CR alone ends a line "
            "only in a file with no LF. If those CRs end its lines, save it with LF or CRLF."
        )
    return encoding, "\r\n" if feeds else "\r"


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


def _legacy_encoding(file: File) -> str | None:
    """For a file that is not UTF-8: the encoding that XML or PO declares, else Windows-1252.

    Editors that save in another encoding leave the declaration as it was, so it comes second.
    """
    head = file.head(_OPENING)
    if head.startswith(codecs.BOM_UTF8):
        return None
    if declared := _DECLARED.search(head):
        with suppress(LookupError):
            name = codecs.lookup((declared[1] or declared[2]).decode()).name
            if name.startswith(_LEGACY):
                return "cp1252" if name == "iso8859-1" else name  # As browsers read it.
    if not _is_windows_1252(file):
        return None
    warn(f"{file.place} is not UTF-8, so it was read as Windows-1252.")
    return "cp1252"


def _is_windows_1252(file: File) -> bool:
    """Whether bytes that are not valid UTF-8 are Western text, rather than UTF-8 with damage."""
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
