import io
import re
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from regard import RegardError
from regard.data import limits
from regard.data.documents import read_documents
from regard.data.pairs import read_pairs
from regard.data.tables.loading import read_sheet
from regard.data.text import read_lines
from tests import pictures
from tests.samples import (
    as_parquet,
    gzipped,
    json_lines,
    po,
    sides,
    tmx,
    workbook,
    write,
    xliff1,
    zipped,
)

LONG = "word " * 200


def pairs(path):
    return sides(read_pairs([path]))


def in_sheet(old, new):
    """A workbook, with a change to the XML of its sheet."""
    with zipfile.ZipFile(io.BytesIO(workbook(Sheet=[("a", "b"), (1, 2)]))) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    name = "xl/worksheets/sheet1.xml"
    return zipped(members | {name: members[name].replace(old, new)})


def test_the_manual_states_each_limit():
    page = Path(__file__).parents[2] / "docs" / "data.md"
    section = page.read_text("utf-8").partition("## Limits")[2]
    for name, value in vars(limits).items():
        if name.isupper():
            said = f"{value // 10**6} MB" if name == "FREELY_UNPACKED" else f"{value:,}"
            assert re.search(rf"(\||, or) {said}(?!,?\d)", section), name


@pytest.mark.pitfall("T7")
def test_a_long_line_is_ordinary_and_an_endless_one_is_refused(tmp_path):
    line = "word " * 50_000
    assert read_lines(write(tmp_path / "a", f"a\n{line}\nb")) == ["a", line, "b"]
    path = write(tmp_path / "a", "a\n" + "x" * (limits.LONGEST_LINE + 1))
    with pytest.raises(RegardError, match="line 2 is over 10,000,000 characters"):
        read_lines(path)
    assert len(read_documents([path]).documents[0]) == limits.LONGEST_LINE + 3


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    "save",
    [
        lambda texts: str([{"en": text, "fr": "a"} for text in texts]).replace("'", '"'),
        lambda texts: tmx(*({"en": text, "fr": "a"} for text in texts)).replace("\n", ""),
        lambda texts: po("".join(f'msgid "{text}"\nmsgstr "a"\n' for text in texts)),
    ],
    ids=["json", "tmx", "po"],
)
def test_the_limit_is_on_a_record_and_not_on_the_file(save, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "LONGEST_LINE", 500)
    monkeypatch.setattr("regard.data.sources._BLOCK", 99)
    assert len(pairs(write(tmp_path / "a", save(LONG.split())))) == 200
    with pytest.raises(RegardError, match="over 500 characters"):
        pairs(write(tmp_path / "a", save([LONG])))


def _npz(size):
    np.savez_compressed(data := io.BytesIO(), x=np.zeros((size // 100, 10, 10), "u1"), y=[0])
    return data.getvalue()


BOMBS = {
    "a.gz": (read_lines, lambda size: gzipped(b"\n" * size)),
    "twice.gz": (read_lines, lambda size: gzipped(gzipped(b"\n" * size))),
    "a.zip": (read_lines, lambda size: zipped({"a": b"\n" * size})),
    "many.zip": (
        lambda path: read_documents([path]),
        lambda size: zipped({str(n): gzipped(b"a" * (size // 4)) for n in range(4)}),
    ),
    "a.xlsx": (read_sheet, lambda size: in_sheet(b"</sheetData>", b" " * size + b"</sheetData>")),
    "a.parquet": (pairs, lambda size: as_parquet([{"en": LONG, "fr": "b"}] * (size // 1000))),
    "a.npz": (pictures.read, _npz),
    "a-idx3-ubyte.gz": (pictures.read, lambda size: gzipped(bytes(size))),
    "pictures.zip": (pictures.read, lambda size: zipped({"a/1.bmp": bytes(size)})),
}


@pytest.mark.parametrize("name", BOMBS)
def test_what_unpacks_to_far_too_much_is_refused(name, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FREELY_UNPACKED", 10**6)
    read, make = BOMBS[name]
    with pytest.raises(RegardError, match="unpacks to over 1 MB and over 200 times its size"):
        read(write(tmp_path / name, make(3 * 10**6)))


def test_a_large_file_may_unpack_as_text_does(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FREELY_UNPACKED", 100)
    lines = [f"Line {n}" for n in range(5000)]
    for pack in (gzipped, lambda data: zipped({"a": data})):
        assert read_lines(write(tmp_path / "a", pack("\n".join(lines).encode()))) == lines


_LAUGHS = '<!ENTITY a "ha"><!ENTITY b "&a;&a;&a;&a;">'


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"<!DOCTYPE tmx [{_LAUGHS}]><tmx>&b;</tmx>", "declares entities"),
        ('<!DOCTYPE tmx [<!ENTITY a SYSTEM "other.txt">]><tmx>&a;</tmx>', "declares entities"),
        (in_sheet(b"<worksheet", f"<!DOCTYPE w [{_LAUGHS}]><worksheet".encode()), "Entities"),
        (tmx({"en": "<hi>" * 5000}), "nested over 100 deep"),
        (xliff1("<group>" * 101), "nested over 100 deep"),
        ('{"a":' * 101 + "1" + "}" * 101, "nested over 100 deep"),
        ('{"a":' + "[" * 100_000, "nested over 100 deep"),
        (in_sheet(b'<row r="2"', b'<row r="99999999999"'), "over 1,048,576 rows"),
    ],
    ids=["entities", "outer entity", "in xlsx", "tags", "groups", "objects", "arrays", "rows"],
)
def test_endless_nesting_and_entities_are_refused(content, message, tmp_path):
    with pytest.raises(RegardError, match=message):
        pairs(write(tmp_path / "a", content))


@pytest.mark.parametrize(
    "content",
    [
        "text" + ",a" * 200 + "\n" + "x,1\n" * 200,
        json_lines({str(n): 1} for n in range(200)),
        workbook(Sheet=[("a", "b"), *[()] * 200, [*[None] * 200, 1]]),
    ],
    ids=["csv", "json", "xlsx"],
)
def test_a_small_file_cannot_make_a_vast_table(content, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_CELLS", 10_000)
    with pytest.raises(RegardError, match="over 10,000 cells"):
        read_sheet(write(tmp_path / "a", content), names=["text"])


def test_a_picture_that_declares_too_many_pixels_is_counted_and_not_decoded(tmp_path):
    Image.new("1", (1, 1)).save(data := io.BytesIO(), "PPM")
    vast = data.getvalue().replace(b"1 1", b"12500 12500")
    write(pictures.write_classes(tmp_path, 2) / "red" / "vast.pbm", vast)
    assert pictures.read(tmp_path).dropped == {"too many pixels": [str(tmp_path / "red/vast.pbm")]}


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    "save",
    [
        json_lines,
        lambda rows: str(rows).replace("'", '"'),
        lambda rows: tmx(*rows),
        as_parquet,
    ],
    ids=["jsonl", "json", "tmx", "parquet"],
)
def test_memory_does_not_grow_with_the_pairs(save, tmp_path, monkeypatch):
    """Python's and NumPy's memory."""
    sizes = {"sources._BLOCK": 1024, "encodings._OPENING": 1024, "tables.parquet._BUFFER": 1024}
    for name, size in (sizes | {"tables.parquet._AT_ONCE": 32}).items():
        monkeypatch.setattr(f"regard.data.{name}", size)
    peaks = []
    for count in (30, 200, 800):  # The first pays for what is done only once.
        rows = [{"en": f"{n} {LONG}", "fr": f"{n}"} for n in range(count)]
        path = write(tmp_path / "a", save(rows))
        tracemalloc.start()
        try:
            assert len(read_pairs([path]).pairs) == count
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()
    assert peaks[2] - peaks[1] < 600 * len(LONG) / 4  # A quarter of the added text.
