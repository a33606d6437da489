import gzip
import io
import warnings
import zipfile
from types import SimpleNamespace

import pytest

from regard import RegardError
from regard.data.pipes import line_groups
from regard.data.text import read_lines
from tests.samples import PAIRS, delimited, json_lines, po, tmx, write

TEXT = "one\n\nthe cafe\u0301\u2028 is\ropen\nfour\nl'été"
WESTERN = "one\n\nthe café\nl'été\n"


def zipped(content):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("a.txt", content)
    return packed.getvalue()


def pipe(monkeypatch, blocks):
    blocks = iter(blocks)
    buffer = SimpleNamespace(read=None, read1=lambda size: next(blocks, b""))
    monkeypatch.setattr("sys.stdin", SimpleNamespace(buffer=buffer))


def outcome(read):
    """The lines and the notices, or the message, without the name of the place."""
    with warnings.catch_warnings(record=True) as notices:
        warnings.simplefilter("always")
        try:
            return read(), len(notices)
        except RegardError as error:
            return str(error).partition(", line")[2]


@pytest.mark.parametrize("size", [1, 7, 1000])
@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"\n",
        TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        WESTERN.replace("\n", "\r").encode(),
        b"one\ntwo\rthree",
        WESTERN.encode("utf-16"),
        WESTERN.encode("utf-16-be"),
        WESTERN.encode("cp1252"),
        gzip.compress(TEXT.encode(), mtime=0),
        zipped(TEXT),
        "one\nété\nthree\n".encode() + b"caf\xe9\n",
        b"one\ntwo\nth\0ree\n",
    ],
    ids=lambda content: content[:6].hex(),
)
def test_a_pipe_reads_as_a_file_does_however_it_is_cut(tmp_path, monkeypatch, content, size):
    (path := tmp_path / "file").write_bytes(content)
    pipe(monkeypatch, (content[n : n + size] for n in range(0, len(content), size)))
    expected = outcome(lambda: read_lines(path))
    for source in ("-", str(path)):
        groups = line_groups(source, 2)
        assert outcome(lambda groups=groups: [x for group in groups for x in group]) == expected


def test_lines_are_given_before_the_next_are_waited_for(monkeypatch):
    sent = iter([b"a\nb\nc\nd", b"\n", b"e"])
    pipe(monkeypatch, sent)
    groups = line_groups("-", 2)
    assert [next(groups) for _ in range(3)] == [["a", "b"], ["c"], ["d"]]
    assert list(sent) == [b"e"]


@pytest.mark.parametrize(
    ("name", "content", "what"),
    [
        ("a.tmx", tmx({"en": "Go."}), "XML"),
        ("a.po", po('msgid "Go."\nmsgstr ""\n'), "a PO catalogue"),
        ("a.jsonl", json_lines([{"en": "Go."}]), "JSON"),
        ("a.csv", delimited(PAIRS), "a table"),
        ("a.tsv", delimited(PAIRS, "\t"), "a table"),
    ],
    ids=["tmx", "po", "jsonl", "csv", "tsv"],
)
def test_markup_is_translated_only_from_standard_input(tmp_path, monkeypatch, name, content, what):
    with pytest.raises(RegardError, match=f"is {what}, not a sentence on each line"):
        next(line_groups(str(write(tmp_path / name, content)), 99))
    pipe(monkeypatch, [content.encode()])
    assert next(line_groups("-", 99)) == content.splitlines()


def test_a_column_of_sentences_loses_its_quotes_and_keeps_its_blank_rows(tmp_path):
    cells = ['Yes, "sir".', "", "No."]
    path = write(tmp_path / "a.csv", delimited([[cell] for cell in cells]))
    assert list(line_groups(str(path), 99)) == [cells]
