"""The ways in which people write a day, a longer period, a time of day and a time zone."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pandas as pd

_CLOCK = r"(\d{1,2})(?::(\d\d)(?::(\d\d(?:[.,]\d+)?))?|(?=\s*[ap]\.?m\b))\s*(?:([ap])\.?m\b\.?)?"
_ZONE = r"\s*([a-z]{1,5})?\s*(?:([+-]\d\d?)(?::?(\d\d))?)?\s*(?:[a-z]{3,5}|\[.*\]|\(.*\))?"
_TIME = re.compile(rf"(?:^|[\s,_]+(?:at\s+)?|(?<=\d)t){_CLOCK}{_ZONE}$")
_COMPACT = re.compile(r"(?<=^(?:19|20)\d{6})[t _]?(\d\d)(\d\d)?(\d\d)?(?=z?$)")
_FILLER = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th|er)\b|\b(of|de)\b")
_MONTH = re.compile(r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*")
_WORD = re.compile(r"[^\W\d_]+")
_DOTTED_TIME = re.compile(r"(?<=\d\s)(\d\d?)\.(\d\d)\.(\d\d)$")
_YEAR_LAST = re.compile(r"(\s\d\d?:\d\d.*)(\s\d{4})$")  # As Unix's `date` writes it.
_FIELD = re.compile(r"\d+|[a-z]+")
_DIGITS = re.compile(r"((?:1[6-9]|2[01])\d\d)(\d\d)?(\d\d)?(?:\.0)?")  # 2024 to 20240131.
_QUARTER = re.compile(r"(\d{4})-q-([1-4])|q-([1-4])-(\d{4})|([1-4])-q-(\d{4})")
_WEEK = re.compile(r"(19|20)\d\d(0[1-9]|[1-4]\d|5[0-3])")
_RUN_TOGETHER = re.compile(r"(\d\d)(\d\d)((?:19|20)?\d\d)")
_LONGEST = 100  # Characters. A longer cell is no date, and is slow to match.
# Hours ahead of UTC.
_ZONES = {
    **{"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "eet": 2},
    **{"eest": 3, "est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8},
    **{"pdt": -7, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13},
}

# In French, German, Spanish, Italian, Portuguese and Dutch, unless they begin as in English.
_NAMES = {
    **{"jan": "jänner enero gennaio", "feb": "février fevrier fevereiro", "apr": "avril abril"},
    **{"mar": "märz mrz maart mrt", "may": "mai maio maggio mei", "jun": "juin giugno"},
    **{"jul": "juillet luglio", "aug": "août aout agosto", "sep": "settembre setembro"},
    **{"oct": "oktober ottobre outubro", "dec": "décembre dezember diciembre dicembre dezembro"},
}
_ENGLISH = {
    name[:length]: month
    for month, names in _NAMES.items()
    for name in names.split()
    for length in (3, 4, len(name))
}

# The formats of a day's fields, once dashes join them.
PLAIN = (
    *("%Y-%m-%d", "%d-%b-%Y", "%b-%d-%Y", "%Y-%b-%d", "%d-%b-%y", "%b-%d-%y"),
    *("%Y-%m", "%m-%Y", "%b-%Y", "%Y-%b", "%b-%y", "%Y-m-%m", "%G-w-%V-%u"),
)
ORDERS = {
    "day-first": ("%d-%m-%Y", "%d-%m-%y"),
    "month-first": ("%m-%d-%Y", "%m-%d-%y"),
    "year-first": ("%y-%m-%d", "%y-%b-%d", "%y-%b"),
}


class Written(NamedTuple):
    day: str  # Its fields, joined by dashes.
    seconds: float  # Since midnight. NaN for a time that no clock shows.
    zone: str  # A name such as "cet", or nothing.
    offset: float | None  # Minutes ahead of UTC, if the cell says.


def is_time(cell: str) -> bool:
    """Whether a cell holds a time of day and no date."""
    return len(cell) <= _LONGEST and _TIME.match(cell.casefold()) is not None


def take_apart(cell: str) -> Written:
    if len(cell) > _LONGEST:
        return Written("", 0.0, "", None)
    text = _COMPACT.sub(lambda m: f" {m[1]}:{m[2] or '00'}:{m[3] or '00'}", cell.casefold())
    text = _YEAR_LAST.sub(r"\2\1", _DOTTED_TIME.sub(r"\1:\2:\3", text))
    if (time := _TIME.search(text)) is None:
        return Written(_day(text), 0.0, "", None)
    hour, minute, second, half, zone, hours_ahead, minutes_ahead = time.groups("")
    h, m, s = int(hour), int(minute or 0), float(second.replace(",", ".") or 0)
    shown = m < 60 and s < 60 and (h <= 12 if half else (h, m, s) <= (24, 0, 0))
    h = h % 12 + 12 * (half == "p") if half else h
    offset = 60 * _ZONES[zone] if zone in _ZONES else None
    if hours_ahead:
        sign = -1 if hours_ahead.startswith("-") else 1
        zone, offset = "", 60 * int(hours_ahead) + sign * int(minutes_ahead or 0)
    seconds = 3600 * h + 60 * m + s if shown else float("nan")
    return Written(_day(text[: time.start()]), seconds, zone, offset)


def _day(text: str) -> str:
    text = _WORD.sub(lambda word: _ENGLISH.get(word[0], word[0]), text)
    day = "-".join(_FIELD.findall(_MONTH.sub(r"\1", _FILLER.sub(" ", text))))
    if quarter := _QUARTER.fullmatch(day):
        number, year = sorted(map(int, filter(None, quarter.groups())))
        return f"{year}-{3 * number - 2}"
    if re.fullmatch(r"\d{4}-w-\d+", day):  # An ISO week stands for its Monday.
        return f"{day}-1"
    if digits := _DIGITS.fullmatch(text.strip()):
        return "-".join(digits.groups("1"))
    return day


def as_weeks(cells: Sequence[str], name: str) -> list[str] | None:
    """2024 W05 for 202405, where the column's name or numbers rule out months and days."""
    if not all(map(_WEEK.fullmatch, cells)):
        return None
    is_weekly = "week" in name.casefold() or max(cell[4:] for cell in cells) > "31"
    return [f"{cell[:4]} W{cell[4:]}" for cell in cells] if is_weekly else None


def as_days(cells: Sequence[str]) -> list[str] | None:
    """31-01-2024 for 31012024, and 24-01-31 for 240131, if one order makes days of them all."""
    longest = max(map(len, cells))
    width = 8 if longest == 7 else longest  # Five digits are a serial date.
    found = [_RUN_TOGETHER.fullmatch(cell.zfill(width)) for cell in cells]  # A 0 may have gone.
    days = ["-".join(fields.groups()) if fields else "" for fields in found]
    fits = any(not days_in(set(days), formats).hasnans for formats in ORDERS.values())
    return days if fits else None


def days_in(days: Iterable[str], formats: Iterable[str]) -> pd.DatetimeIndex:
    """Each day by the first format that fits it, or NaT."""
    texts = pd.Series(list(days), dtype=object)
    found = pd.Series(pd.NaT, texts.index, "datetime64[us]")
    for spelling in formats:
        if (left := found.isna()).any():
            found[left] = pd.to_datetime(texts[left], format=spelling, errors="coerce")
    return pd.DatetimeIndex(found)
