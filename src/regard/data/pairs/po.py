"""gettext's PO: messages, each with its translation, or with one for each plural form."""

import gettext
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import polib

from regard.data import limits
from regard.data.pairs.sides import ENGLISH, SOURCE, TARGET, language_of, side_of
from regard.data.pairs.units import FUZZY, Unit
from regard.data.sources import File
from regard.data.tables.rows import as_cell
from regard.data.text import decoded, lines_of
from regard.errors import RegardError

_AT_ONCE = 5000  # Lines. polib holds all that it is given.
_SINGULAR, _PLURAL = 1, 5  # Several languages have forms of their own for 2 to 4.
_STRING = re.compile(r'(#~\s*)?(msg\w+(\[\d\])?\s*)?"([^"\\]++|\\.)*+"')
_LOCALE = re.compile(r"[a-z]{2}([-_][A-Za-z]{2,4})?")
# polib would end a line at these. Surrogates stand in for them, since no decoded text has any.
_HIDDEN = {ord(sign): 0xD800 + n for n, sign in enumerate("\r\v\f\x1c\x1d\x1e\x85\u2028\u2029")}
_SHOWN = {stand_in: sign for sign, stand_in in _HIDDEN.items()}


def units(file: File) -> Iterator[Unit]:
    header: dict[str, str] = {}
    for catalogue in _catalogues(file):
        header = header or {key.lower(): value for key, value in catalogue.metadata.items()}
        target = header.get("language") or _language_in(file.place) or TARGET
        source = header.get("x-source-language") or ENGLISH
        source = SOURCE if language_of(source) == language_of(target) else source
        forms = _plural_forms(header)
        for entry in catalogue:
            fault = "obsolete" if entry.obsolete else FUZZY if entry.fuzzy else None
            for message, translation in _messages(entry, forms)[: 1 if fault else None]:
                yield Unit(source, [(source, _text(message)), (target, _text(translation))], fault)
            if not fault:
                others = (text for n, text in entry.msgstr_plural.items() if n not in forms)
                yield from (Unit(source, [], "further plural form") for text in others if text)


def _language_in(place: str) -> str | None:
    """A catalogue is kept as fr.po, fr/name.po or fr/LC_MESSAGES/name.po."""
    *folders, name = (part for part in Path(place).parts if part != "LC_MESSAGES")
    names = filter(_LOCALE.fullmatch, [name.partition(".")[0], *folders[-1:]])
    return next(filter(side_of, names), None)


def _messages(entry: polib.POEntry, forms: tuple[int, int]) -> list[tuple[str, str]]:
    if not entry.msgid_plural:
        return [(entry.msgid, entry.msgstr)]
    one, many = (entry.msgstr_plural.get(form, "") for form in forms)
    return [(entry.msgid, one), (entry.msgid_plural, many)]


def _plural_forms(header: Mapping[str, str]) -> tuple[int, int]:
    """Which translation is for one thing, and which for several."""
    if rule := re.search(r"\bplural\s*=([^;]+)", header.get("plural-forms", "")):
        with suppress(ValueError, ArithmeticError, SyntaxError):
            form = gettext.c2py(rule[1])  # It takes only arithmetic on n.
            return form(_SINGULAR), form(_PLURAL)
    return 0, 1


def _text(written: str) -> str:
    return as_cell(written.translate(_SHOWN))


def _catalogues(file: File) -> Iterator[polib.POFile]:
    """The file in pieces of whole entries."""
    lines: list[str] = []
    first, translated, size = 1, False, 0
    for number, written in enumerate(lines_of(decoded(file)), 1):
        line = _checked(written.strip(), file.place, number)
        word = line.removeprefix("#~").lstrip()
        if translated and word.startswith(("#,", "msgid", "msgctxt")):
            translated, size = False, 0
            if len(lines) >= _AT_ONCE:
                yield _parsed(lines, file.place, first)
                lines, first = [], number
        translated = translated or word.startswith("msgstr")
        limits.check_length(size := size + len(line), f"{file.place}: the entry at line {number}")
        lines.append(line.translate(_HIDDEN))
    yield _parsed(lines, file.place, first)


def _checked(line: str, place: str, number: int) -> str:
    """polib refuses some comments that gettext allows, and takes a string that is cut short."""
    if line.startswith("#,"):
        return f"#, {line[2:]}"
    if not line or _STRING.fullmatch(line):
        return line
    if line.startswith("#"):
        return ""
    raise _invalid(place, number)


def _parsed(lines: list[str], place: str, first: int) -> polib.POFile:
    try:
        return polib.pofile("\n".join(lines) + "\n", encoding="utf-8")
    except OSError as error:
        found = re.search(r"\(line (\d+)\)", str(error))
        raise _invalid(place, first - 1 + int(found[1] if found else 1)) from error


def _invalid(place: str, line: int) -> RegardError:
    return RegardError(f"{place}, line {line} is not valid PO. Mend it, or export the file again.")
