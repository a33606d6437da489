"""The rows of a Parquet file, read a few at a time."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from regard.data import limits
from regard.data.sources import File
from regard.errors import RegardError

_AT_ONCE = 256  # Rows.
_BUFFER = 1 << 20  # Bytes. With none, a whole group of rows would be read at once.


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
            for batch in table.iter_batches(_AT_ONCE, use_threads=False):
                size += batch.nbytes  # A value that repeats is stored, and declared, only once.
                limits.check_unpacked(size, packed, file.place, fix)
                for row in batch.to_pylist(maps_as_pydicts="strict"):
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
