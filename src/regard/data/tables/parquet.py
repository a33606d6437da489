"""The rows of a Parquet file, read a few at a time."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

from regard.data import limits
from regard.data.sources import File
from regard.errors import RegardError

_AT_ONCE = 256  # Rows.
_BUFFER = 1 << 20  # Bytes. With none, a whole group of rows would be read at once.
_PERIOD = re.compile(r"period\[(\d*)(\w+)(.*)\]")
_RENAMED = {"A": "Y", "H": "h", "T": "min", "S": "s"}  # In pandas 2.2.


def parquet_records(file: File) -> Iterator[dict[str, Any]]:
    import pyarrow as pa
    from pyarrow import parquet

    packed, fix = file.size, "Save it as JSON Lines"
    try:
        with file.open() as stream:
            table = parquet.ParquetFile(stream, buffer_size=_BUFFER, pre_buffer=False)
            groups = map(table.metadata.row_group, range(table.num_row_groups))
            declared = sum(max(group.total_byte_size, group.num_rows) for group in groups)
            limits.check_unpacked(declared, packed, file.place, fix)
            classes, size = _class_names(table.schema_arrow.metadata or {}), 0
            periods = _periods(table.schema_arrow.pandas_metadata or {})
            for batch in table.iter_batches(_AT_ONCE, use_threads=False):
                size += batch.nbytes  # A value that repeats is stored, and declared, only once.
                limits.check_unpacked(size, packed, file.place, fix)
                for row in batch.to_pylist(maps_as_pydicts="strict"):
                    row |= {key: _start(row[key], freq) for key, freq in periods.items()}
                    yield row | {key: names.get(row[key]) for key, names in classes.items()}
    except RegardError:
        raise
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError, OverflowError) as error:
        cause = str(error).partition("\n")[0].rstrip(". ")
        raise RegardError(
            f"{file.place} is cut short or corrupt ({cause:.100}). Copy or download it again."
        ) from error


def _class_names(metadata: dict[bytes, bytes]) -> dict[str, dict[int, str]]:
    """Hugging Face stores a label as a number, with -1 for none, and its names in the schema."""
    with suppress(KeyError, ValueError, TypeError, AttributeError):
        features = json.loads(metadata[b"huggingface"])["info"]["features"]
        return {
            key: dict(enumerate(feature["names"]))
            for key, feature in features.items()
            if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
        }
    return {}


def _periods(metadata: dict[str, Any]) -> dict[str, str]:
    """pandas stores a month or a quarter as a count from 1970, and its frequency in the schema."""
    kinds = {each.get("field_name"): each.get("numpy_type") for each in metadata.get("columns", [])}
    found = {key: _PERIOD.fullmatch(str(kind)) for key, kind in kinds.items()}
    return {key: m[1] + _RENAMED.get(m[2], m[2]) + m[3] for key, m in found.items() if m}


def _start(ordinal: int | None, freq: str) -> datetime | None:
    import pandas as pd

    return None if ordinal is None else pd.Period(ordinal=ordinal, freq=freq).start_time
