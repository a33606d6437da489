"""Whatever bytes a reader is given, it gives a result or a `RegardError`, and soon.

REGARD_FUZZ=5000 tries so many files for each reader.
"""

import io
import os
import time
import zipfile
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from PIL import Image

from regard import RegardError
from tests import pictures
from tests.samples import gzipped, samples, tmx, write, zipped

pytestmark = pytest.mark.filterwarnings("ignore::regard.RegardWarning")
fuzzing = settings(max_examples=int(os.environ.get("REGARD_FUZZ", 12)), phases=[Phase.generate])

_SIGNS = [
    *"\n\r\t\0,;|\"'\\{}[]<>&#-:. 0é\u0301\u2028²٣",
    *("9" * 30, "9" * 5000, "1e999", "nan", "null", "true", "\\ud800", "&#0;", "&x;", "[" * 2000),
    *("0001-01-01", "9999-12-31 24:00", " 12:00+99", "T00:00Z", "en", "id", "label", "date"),
    *('msgid_plural "a"\n', 'msgstr[0] "a"\n', "#~ ", "#, fuzzy\n", "<cp hex='D800'/>", "<tu/>"),
]
_pieces = st.sampled_from([b"", *(sign.encode() for sign in _SIGNS)]) | st.binary(max_size=4)
# Where, as a share of the length; how many bytes go; and what takes their place.
_edit = st.tuples(st.integers(0, 255), st.sampled_from([None, 0, 1, 3, 20, 10**6]), _pieces)
edits = st.lists(_edit, min_size=1, max_size=3)


def edited(data, changes):
    for share, count, piece in changes:
        at = (share * 7919) % (len(data) + 1)
        data = data[:at] + piece + data[at + (len(piece) if count is None else count) :]
    return data


def damaged(content, changes, within):
    """A zip's checksums would stop nearly all damage, so some goes into its members."""
    data = content.encode() if isinstance(content, str) else content
    if not (within and data.startswith(b"PK")):
        return edited(data, changes)
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    name = max(members, key=lambda name: ("worksheets" in name, len(members[name])))
    return zipped(members | {name: edited(members[name], changes)})


def survives(read, path):
    started = time.process_time()
    with suppress(RegardError):
        read(path)
    assert time.process_time() - started < 10


@pytest.mark.parametrize("name", samples())
def test_a_damaged_file_is_read_or_refused(name, tmp_path):
    sample = samples()[name]

    @fuzzing
    @given(edits, st.booleans())
    def check(changes, within):
        survives(sample.read, write(tmp_path / name, damaged(sample.content, changes, within)))

    check()


@pytest.mark.parametrize(
    "name", ["pairs.csv", "book.txt", "reviews.csv", "series.csv", "nodes.csv"]
)
def test_any_bytes_are_read_or_refused(name, tmp_path):
    marks = [b"", b"\x1f\x8b", b"PK\x03\x04", b"PAR1\x15", b"\xff\xfe", b'{"', b"<tmx", b'msgid "']

    @fuzzing
    @given(st.sampled_from(marks), st.lists(_pieces | st.binary(), max_size=30))
    def check(mark, pieces):
        survives(samples()[name].read, write(tmp_path / name, mark + b"".join(pieces)))

    check()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("book.txt", "a" + "\u0301\u0316" * 100_000),
        ("pairs.csv", 'en,fr\n"a' + " " * 400_000 + 'b",c\n'),
        ("series.csv", "date,v\n1" + " " * 400_000 + "1,1\n2024-01-01,2\n"),
        ("memory.tmx", tmx({"en": "a" + " " * 400_000 + "b<ph/>", "fr": "c"})),
    ],
    ids=["accents", "spaces in a cell", "spaces in a date", "spaces in a segment"],
)
def test_a_long_run_of_one_sign_takes_no_quadratic_time(name, content, tmp_path):
    survives(samples()[name].read, write(tmp_path / name, content))


def _saved(save):
    save(data := io.BytesIO())
    return data.getvalue()


def _picture(kind):
    return _saved(lambda data: Image.fromarray(pictures.noise(8, 8, 3)).save(data, kind))


_PIXELS = pictures.noise(2, 5, 5)
_IDX = b"\0\0\x08\x03" + np.array(_PIXELS.shape, ">i4").tobytes() + _PIXELS.tobytes()
PICTURES = {
    "set.npz": _saved(lambda data: np.savez(data, images=_PIXELS, labels=["a", "b"])),
    "images.npy": _saved(lambda data: np.save(data, _PIXELS)),
    "images-idx3-ubyte": _IDX,
    "images-idx3-ubyte.gz": gzipped(_IDX),
    "classes.zip": zipped({"a/1.png": _picture("PNG"), "b/1.jpg": _picture("JPEG")}),
    **{f"a/1.{kind}": _picture(kind) for kind in ("png", "gif", "tiff", "bmp")},
}


@pytest.mark.parametrize("name", PICTURES)
def test_damaged_pictures_are_read_or_refused(name, tmp_path):
    if name.startswith("images"):
        np.save(tmp_path / "labels.npy", [0, 1])

    def read(path):
        return pictures.read(path if name.endswith((".npz", ".zip")) else tmp_path)

    assert len(read(write(tmp_path / name, PICTURES[name])).parts["train"])

    @fuzzing
    @given(edits, st.booleans())
    def check(changes, within):
        survives(read, write(tmp_path / name, damaged(PICTURES[name], changes, within)))

    check()
