"""The objects of JSON Lines or of a JSON array, read one at a time."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, TypeGuard

from regard.data import limits
from regard.errors import RegardError

_DECODER = json.JSONDecoder(strict=False)
_LONGEST_WORD = 16  # Characters of a constant or an escape.
_ROW_KEY = re.compile(r"-?\d+|\d{4}-\d\d-\d\d.*")  # A number or a date.
_SPACE = re.compile(r"\s*")


def json_records(chunks: Iterable[str], place: str) -> Iterator[dict[str, Any]]:
    """A blank line between objects gives an empty one."""
    for number, value in enumerate(_Scanner(chunks, place).values(), 1):
        if not isinstance(value, dict):
            raise RegardError(
                f"{place}: record {number} is {value!r:.40}, not an object. "
                'Write each row as an object, such as {"name": "value"}.'
            )
        yield value


class _Scanner:
    """`json` parses each value. This finds where they lie in a text that comes in chunks."""

    def __init__(self, chunks: Iterable[str], place: str) -> None:
        self._chunks, self._place = iter(chunks), place
        self._text, self._at, self._line = "", 0, 1

    def values(self) -> Iterator[Any]:
        sign = self._next_sign()
        if sign == "[":
            yield from self._array()
            return
        free = 1  # The first line that no value has reached.
        while sign:
            yield from ({} for _ in range(free, self._line))
            value, alone = self._value(), free == 1
            free, sign = self._line + 1, self._next_sign()
            yield from _rows_within(value) if alone and not sign else [value]
        yield from ({} for _ in range(free, self._line))

    def _array(self) -> Iterator[Any]:
        sign = ","
        while sign == ",":
            self._at += 1
            if (sign := self._next_sign()) != "]":
                yield self._value()
                sign = self._next_sign()
        self._at += sign == "]"
        if sign != "]" or self._next_sign():
            raise self._invalid("the array does not end where the file does")

    def _next_sign(self) -> str:
        """The next character that is not white space, or nothing at the end."""
        while True:
            space = _SPACE.match(self._text, self._at)
            self._advance(space.end() if space else self._at)
            if self._at < len(self._text) or not self._read_on():
                return self._text[self._at : self._at + 1]

    def _value(self) -> Any:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                # Only a string or the last few characters can look wrong for want of more.
                if "Unterminated" not in error.msg and error.pos < len(self._text) - _LONGEST_WORD:
                    self._advance(error.pos)
                else:
                    what = f"{self._place}: the record on line {self._line}"
                    limits.check_length(len(self._text) - self._at, what)
                    if self._read_on():
                        continue
                raise self._invalid(error.msg.removesuffix(" at")) from None
            except RecursionError:
                raise limits.too_deep(self._place) from None
            except ValueError:
                raise self._invalid("a number has thousands of digits") from None
            else:
                self._advance(end)
                return value

    def _advance(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _read_on(self) -> bool:
        chunk = next(self._chunks, None)
        if chunk is not None:
            self._text, self._at = self._text[self._at :] + chunk, 0
        return chunk is not None

    def _invalid(self, cause: str) -> RegardError:
        return RegardError(
            f"{self._place}, line {self._line} is not valid JSON ({cause}). "
            "Write one whole object on each line."
        )


def _rows_within(value: Any) -> list[Any]:
    """A file's only object may hold the table: {"data": [...]}, or in a form that pandas saves."""
    if not isinstance(value, dict) or not value:
        return [value]
    lists = [each for each in value.values() if isinstance(each, list) and each]
    if len(lists) == 1 and all(isinstance(row, dict) for row in lists[0]):
        return lists[0]
    names, rows = value.get("columns"), value.get("data")
    if isinstance(names, list) and _are_lists(rows, len(names)):
        records = [dict(zip(map(str, names), row, strict=True)) for row in rows]
        return _indexed(index, records) if _are_lists([index := value.get("index")]) else records
    if len(lists) > 1 and _are_lists(list(value.values()), len(lists[0])):
        return [dict(zip(value, row, strict=True)) for row in zip(*lists, strict=True)]
    if not all(isinstance(each, dict) for each in value.values()):
        return [value]
    keys = list(dict.fromkeys(key for each in value.values() for key in each))
    if all(map(_ROW_KEY.fullmatch, keys)):
        return _indexed(keys, [{n: c[key] for n, c in value.items() if key in c} for key in keys])
    by_row = all(map(_ROW_KEY.fullmatch, value))
    return _indexed(list(value), list(value.values())) if by_row else [value]


def _are_lists(values: Any, length: int | None = None) -> TypeGuard[list[list[Any]]]:
    return isinstance(values, list) and all(
        isinstance(each, list) and length in (None, len(each)) for each in values
    )


def _indexed(index: Any, records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """An index of dates becomes a first column, and one of row numbers is left out."""
    if len(index) != len(records) or all(len(str(key)) < len("2024-01-31") for key in index):
        return records
    return [{"": key} | record for key, record in zip(index, records, strict=True)]
