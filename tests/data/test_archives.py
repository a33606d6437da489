import contextlib
import gzip
from pathlib import Path

import pytest

from regard.data.archives import read_file
from regard.data.sources import packed_files
from regard.data.text import read_lines
from regard.errors import RegardError
from tests.samples import zipped

DATA = b"one\ntwo\nthree\n" * 5


@pytest.fixture
def read(tmp_path):
    def read(data, name="data.txt"):
        (tmp_path / name).write_bytes(data)
        return read_file(tmp_path / name).data

    return read


def test_packing_is_known_by_content_not_name(read):
    assert read(gzip.compress(DATA)) == DATA
    assert read(zipped({"a.gz": gzip.compress(DATA)})) == DATA
    assert read(DATA, "plain.gz") == DATA


def test_clutter_in_a_zip_is_skipped(read):
    clutter = ["x/", "__MACOSX/x/a.txt", "x/.DS_Store", "x/_about.txt", "README.md", "LICENSE"]
    assert read(zipped(dict.fromkeys(clutter, b"") | {"x/a.txt": DATA})) == DATA


@pytest.mark.parametrize(
    ("members", "message"),
    [
        (["a.txt", "b.txt"], r"2 files \(a.txt, b.txt\)"),
        (["README"], "no data file"),
    ],
)
def test_a_zip_without_one_data_file_is_refused(read, members, message):
    with pytest.raises(RegardError, match=message):
        read(zipped(dict.fromkeys(members, DATA)))


def test_a_workbook_stays_whole_and_is_no_text(read, tmp_path):
    book = zipped(dict.fromkeys(["[Content_Types].xml", "xl/workbook.xml"], DATA))
    assert read(zipped({"book.xlsx": book})) == book
    with pytest.raises(RegardError, match=r"spreadsheet.*CSV"):
        read_lines(tmp_path / "data.txt")


@pytest.mark.parametrize("packed", [gzip.compress(DATA), zipped({"a": DATA})], ids=["gzip", "zip"])
def test_damage_to_an_archive_is_refused_or_harmless(read, packed):
    for at in range(4, len(packed)):
        with pytest.raises(RegardError, match=r"data\.txt is cut short or corrupt"):
            read(packed[:at])
        with contextlib.suppress(RegardError):
            assert read(packed[:at] + bytes([packed[at] ^ 0xFF]) + packed[at + 1 :]) == DATA


def test_endless_packing_is_refused(read):
    data = DATA
    for _ in range(10):
        data = gzip.compress(data)
    with pytest.raises(RegardError, match="Unpack it first"):
        read(data)


def test_missing_files_and_folders_are_named(tmp_path):
    with pytest.raises(RegardError, match=r"absent\.tsv does not exist"):
        packed_files(tmp_path / "absent.tsv")
    with pytest.raises(RegardError, match="is a folder"):
        read_file(tmp_path)
    with pytest.raises(RegardError, match="holds no data file"):
        packed_files(tmp_path)


def test_an_unreadable_file_is_named(monkeypatch):
    def deny(path):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(Path, "read_bytes", deny)
    with pytest.raises(RegardError, match=r"locked\.tsv: Permission denied"):
        read_file("locked.tsv")
