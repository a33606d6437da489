"""A set as Hugging Face keeps it: a folder with a table for each part, perhaps in shards."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from regard.data.archives import each_file, read_file
from regard.data.part_names import part_of
from regard.data.sources import (
    File,
    Source,
    folders_beside,
    is_folder,
    listing,
    packed_files,
    place_at,
)
from regard.errors import RegardError, warn

_RECORDS = re.compile(r".*\.(parquet|jsonl?|ndjson)")
# As in train-00001-of-00002-9f2c.parquet, part-00001-9f2c.snappy.parquet and 0001.parquet.
_NUMBER = re.compile(r"(\d{1,9})-of-(\d{1,9})(-[0-9a-f]+)?|^part[-.]\d[\w-]*|(?<![^-_.])0\d{2,}")


def all_files(path: Source) -> Iterable[File]:
    """Those of an archive, unpacked in turn, or those of a folder, of which none is opened yet."""
    files = _packed(path)
    return files if files[1:] else each_file(files[0], sys.maxsize)


def files_of(path: Source, part: str = "train") -> Iterator[File]:
    """The data files at `path`, unpacked in turn. Of a folder of several parts, only `part`."""
    files = _packed(path)
    if not files[1:]:
        return each_file(files[0], sys.maxsize)
    return (read_file(file, whole=False) for file in of_part(files, path, part))


def of_part(files: list[File], path: Source, part: str) -> list[File]:
    """All the files, unless they are named for several parts."""
    parts = {part_of(file.name) for file in files}
    is_set = None not in parts or all(_RECORDS.fullmatch(file.name) for file in files)
    if not is_set or len(parts - {None}) < 2:
        return files
    if part not in parts:
        listed = listing([file.own_name for file in files])
        raise RegardError(
            f"{place_at(path)} has no {part} part, only {listed}. Give the file to read."
        )
    if part == "train":
        warn(
            f"Only the training files of {place_at(path)} are read as --data. --valid and --test "
            "each take their own part of it."
        )
    return [file for file in files if part_of(file.name) == part]


def in_tables(files: Iterable[File]) -> list[list[File]]:
    """Shards of one table together, and any other file alone."""
    tables = defaultdict[str | int, list[File]](list)
    for index, file in enumerate(files):
        name, numbered = _NUMBER.subn("", file.name)
        tables[name if numbered and _RECORDS.fullmatch(file.name) else index].append(file)
    return list(tables.values())


def place_of(shards: Sequence[File]) -> str:
    return shards[0].place + (f" and {len(shards) - 1} more" if shards[1:] else "")


def _packed(path: Source) -> list[File]:
    files = packed_files(path)
    if not is_folder(path):
        return files
    if folders := folders_beside(files[0]):
        warn(f"Only the files in {path} are read, and not its folders: {listing(folders)}.")
    for shards in in_tables(files):
        found = _RECORDS.fullmatch(shards[0].name) and _NUMBER.search(shards[0].name)
        if found and found[2] and len(shards) < int(found[2]):
            warn(f"There are only {len(shards)} of {int(found[2])} shards like {shards[0].place}.")
    return files
