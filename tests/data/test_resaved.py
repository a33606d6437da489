"""Every reader gives the values of a clean file, however that was saved."""

import csv
import io
import sys
import unicodedata
from datetime import date
from pathlib import Path

import pytest

from tests.samples import TABLES, delimited, gzipped, samples, workbook, write, zipped

pytestmark = pytest.mark.filterwarnings("ignore::regard.RegardWarning")

NOT_ALONE = ("nodes", "edges", "papers", "feature", "target")  # Each has a file beside it.
TEXTS = {
    "a byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16 with CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "unmarked UTF-16": lambda text: text.encode("utf-16-be"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "NFD": lambda text: unicodedata.normalize("NFD", text).encode(),
    "no last line end": lambda text: text.rstrip("\n").encode(),
}


def spelt(rows, day, mark="."):
    def cell(value):
        if isinstance(value, float):
            return str(value).replace(".", mark)
        return value.strftime(day) if isinstance(value, date) else value

    return [list(map(cell, row)) for row in rows]


LAYOUTS = {
    "as in France": lambda rows: delimited(spelt(rows, "%d/%m/%Y", ","), ";"),
    "as in Germany": lambda rows: "sep=;\n" + delimited(spelt(rows, "%d.%m.%Y", ","), ";"),
    "as in America": lambda rows: delimited(spelt(rows, "%m/%d/%Y"), quoting=csv.QUOTE_ALL),
    "months by name": lambda rows: delimited(spelt(rows, "%b %d, %Y"), "\t"),
    "a title": lambda rows: delimited([["My export"], [], *rows]),
    "capitals": lambda rows: delimited([[f" {name.upper()}" for name in rows[0]], *rows[1:]]),
    "blank rows": lambda rows: delimited([*rows[:3], [], [""] * len(rows[0]), *rows[3:], []]),
    "joined": lambda rows: delimited([*rows[:3], rows[0], *rows[3:]]),
    "an empty column": lambda rows: delimited([*row, ""] for row in rows),
    "a column of credits": lambda rows: delimited(
        [*row, f"CC-BY 2.0 #{n}" if n else "credit"] for n, row in enumerate(rows)
    ),
    "pandas' index": lambda rows: delimited([n - 1 if n else "", *r] for n, r in enumerate(rows)),
    "a titled workbook": lambda rows: workbook(Notes=[["Made today"]], Data=[["Data"], [], *rows]),
}


@pytest.mark.parametrize("name", samples())
def test_encodings_line_ends_and_packing_change_nothing(name, tmp_path):
    sample = samples()[name]
    data = write(tmp_path / name, sample.content).read_bytes()
    forms = {"clean": data, "gzip": gzipped(data), "zip": zipped({f"a/{name}": data, "README": ""})}
    if isinstance(sample.content, str):
        forms |= {form: save(sample.content) for form, save in TEXTS.items()}
    for form, content in forms.items():
        assert sample.read(write(tmp_path / name, content)) == sample.expected, form


@pytest.mark.parametrize("name", [name for name in samples() if not name.startswith(NOT_ALONE)])
def test_standard_input_reads_like_the_file(name, monkeypatch):
    sample = samples()[name]
    data = sample.content.encode() if isinstance(sample.content, str) else sample.content
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert sample.read(Path("-")) == sample.expected


@pytest.mark.parametrize("name", TABLES)
def test_the_layout_of_a_table_changes_nothing(name, tmp_path):
    read, header, rows = TABLES[name]
    for layout, save in LAYOUTS.items():
        assert read(write(tmp_path / f"{name}.csv", save([header, *rows]))) == rows, layout
