"""Formats whose rows name their own columns, JSON and Parquet, in one file or in shards."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from regard.data import limits
from regard.data.formats import format_of
from regard.data.ragged import Texts
from regard.data.shards import place_of
from regard.data.sources import File
from regard.data.tables.json_records import json_records
from regard.data.tables.parquet import parquet_records
from regard.data.tables.rows import Row, Table, as_cell
from regard.data.text import decoded

Record = dict[str, Any]


class Records:
    """Each is flat: {"a": {"b": 1}} has the key "a.b". They are read anew each time."""

    def __init__(self, shards: Sequence[File]) -> None:
        self.place = place_of(shards)
        self._shards = [
            (file, None if format_of(file) == "parquet" else _kept(file)) for file in shards
        ]

    def __iter__(self) -> Iterator[Record]:
        for file, text in self._shards:
            found = parquet_records(file) if text is None else json_records(text, file.place)
            yield from (_flat(record, file.place) for record in found)

    def table(self) -> Table:
        """With a column for every key that occurs, in the order of the first fullest record."""
        keys: Record = {}
        most = 0
        for count, record in enumerate(self, 1):
            keys |= record
            if len(record) > most:
                keys, most = record | keys, len(record)
            if len(keys) > 2 * len(record) + 100:  # Each row will be as wide as all the keys.
                limits.check_cells(count * len(keys), self.place)

        def rows() -> Iterator[Row]:
            for line, record in enumerate(self, 1):
                yield Row(line, [as_cell(record.get(key)) for key in keys])

        return Table(self.place, rows, keys=Row(1, list(map(as_cell, keys))))


def _kept(file: File) -> Texts:
    return Texts.of(decoded(file, long_lines=True))


def _flat(record: Mapping[Any, Any], place: str, prefix: str = "", depth: int = 1) -> Record:
    if depth > limits.MOST_DEPTH:
        raise limits.too_deep(place)
    languages, texts = record.get("language"), record.get("translation")
    if isinstance(languages, list) and isinstance(texts, list) and len(languages) == len(texts):
        # Hugging Face's form for rows that do not all have the same languages.
        record = dict(zip(map(str, languages), texts, strict=True))
    flat: Record = {}
    for name, value in record.items():
        key = _plain(f"{prefix}{name}")
        if isinstance(value, dict):
            flat |= _flat(value, place, f"{key}.", depth + 1)
        else:
            flat[key] = _plain(value)
    return flat


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        value = json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, bytes):  # Some programs store text so. A picture is of no use here.
        try:
            return value.decode()
        except UnicodeDecodeError:
            return None
    if isinstance(value, str) and not value.isascii():
        # JSON can spell half of a surrogate pair, which no file or tokenizer takes.
        return value.encode(errors="replace").decode()
    return value
