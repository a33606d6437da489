import gzip
import json
import math
from datetime import datetime

import pytest

from regard import RegardError, RegardWarning
from regard.data.sources import File
from regard.data.tables.loading import read_sheet
from tests.samples import workbook

HEADER = ["day", "note", "amount"]
ROWS = [["2024-01-01", "a, b", "1.5"], ["2024-01-02", 'say "hi"', "20"]]
CSV = 'day,note,amount\n2024-01-01,"a, b",1.5\n2024-01-02,"say ""hi""",20\n'


def sheet_of(content, name="data.csv", **settings):
    data = content.encode() if isinstance(content, str) else content
    return read_sheet(File(name, data), **settings)


def cells(sheet):
    return [row.cells for row in sheet.rows]


TYPED = [[datetime(2024, 1, 1), "a, b", 1.5], [datetime(2024, 1, 2), 'say "hi"', 20.0]]
OBJECTS = [dict(zip(HEADER, [*row[:2], float(row[2])], strict=True)) for row in ROWS]
SAVED = {
    "plain": CSV,
    "utf-16 with crlf": CSV.replace("\n", "\r\n").encode("utf-16"),
    "tabs": "\n".join(map("\t".join, [HEADER, *ROWS])),
    "semicolons": 'day;note;amount\n2024-01-01;a, b;1.5\n2024-01-02;"say ""hi""";20\n',
    "excel's hint": f"sep=,\n{CSV}",
    "titled": f"Sales,,\nExported:,2024-02-01,\n,,\n{CSV}",
    "commented": f"# made by hand, today\n{CSV}",
    "blank rows": CSV.replace("1.5\n", "1.5\n\n,,\n"),
    "joined": CSV.replace("1.5\n", "1.5\nday,note,amount\n"),
    "a break in a cell": CSV.replace("a, b", "a,\nb"),
    "json lines": "\n".join(map(json.dumps, OBJECTS)),
    "json array": json.dumps(OBJECTS, indent=1),
    "xlsx": workbook(Sheet=[["Sales"], [], HEADER, *TYPED]),
}


@pytest.mark.parametrize("saved", SAVED)
def test_a_table_reads_the_same_however_it_is_saved(saved):
    sheet = sheet_of(SAVED[saved])
    assert (sheet.header, cells(sheet)) == (HEADER, ROWS)
    assert sheet.numbers(2) == [1.5, 20]


def test_a_packed_workbook_is_read_from_its_path(tmp_path):
    (tmp_path / "book.gz").write_bytes(gzip.compress(SAVED["xlsx"]))
    assert cells(read_sheet(tmp_path / "book.gz")) == ROWS


def test_a_first_row_like_the_others_is_data():
    sheet = sheet_of(CSV.partition("\n")[2])
    assert (sheet.header, cells(sheet), sheet.name(1)) == (None, ROWS, "column 2")


def test_a_header_over_words_is_known_by_its_names_unless_they_are_values_too():
    assert sheet_of("From,To\na,b\nb,c\n", names=["from", "to"]).header == ["From", "To"]
    assert sheet_of("hello,text\nsee this,image\nbye,text\n", names=["text"]).header is None


def test_blank_rows_can_be_kept_with_their_lines():
    sheet = sheet_of('a,b\n\n"x\ny",1\n,\nz,2\n', keep_blank=True)
    found = [(row.line, row.cell(0)) for row in sheet.rows]
    assert found == [(2, ""), (3, "x y"), (5, ""), (6, "z")]


def test_the_commas_of_one_column_of_prose_are_text():
    assert cells(sheet_of("text\nGood, very\nBad, sadly\n", names=["text"])) == [
        ["Good, very"],
        ["Bad, sadly"],
    ]


def test_spaces_part_cells_only_if_asked():
    assert cells(sheet_of("1  2\n3 4\n", "a.txt", spaces=True)) == [["1", "2"], ["3", "4"]]
    assert sheet_of("1  2\n3 4\n", "a.txt").width == 1


def test_an_index_and_an_empty_column_hold_no_data_but_are_numbered():
    sheet = sheet_of(",word,gap,n\n0,a,,1\n1,b,,2\n")
    assert sheet.columns == [1, 3]
    assert [sheet.column(given) for given in ("2", " WORD", "n")] == [1, 1, 3]
    with pytest.raises(RegardError, match=r"no column 'x'.*'word'.*from 1 to 4"):
        sheet.column("x")


def test_a_workbook_s_sheet_is_named_or_else_the_first_table():
    book = workbook(About=[["Made today"]], Old=[["a", "b"], [1, 2]], New=[["a", "b"], [3, 4]])
    with pytest.warns(RegardWarning, match="sheet 'Old'"):
        assert cells(sheet_of(book)) == [["1", "2"]]
    assert cells(sheet_of(book, sheet="new")) == cells(sheet_of(book, sheet="3")) == [["3", "4"]]
    with pytest.raises(RegardError, match="Choose from: About, New, Old"):
        sheet_of(book, sheet="Budget")


@pytest.mark.parametrize(
    ("column", "values"),
    [
        (["1.234,5", "2.000", "-0,25"], [1234.5, 2000, -0.25]),
        (["1,234.5", "2,000", "1e-3"], [1234.5, 2000, 0.001]),
        (["1 234,5", "1’000", "−3"], [1234.5, 1000, -3]),
        (["１２．５", "－３"], [12.5, -3]),
        (["$1,200.50", "(3.5)", "12%"], [1200.5, -3.5, 12]),
    ],
)
def test_numbers_are_read_as_people_write_them(column, values):
    assert sheet_of("k;v\n" + "".join(f"a;{cell}\n" for cell in column)).numbers(1) == values


def test_a_missing_number_is_nan():
    values = sheet_of("k,v\na,1\nb,\nc,N/A\nd,..\n").numbers(1)
    assert list(map(math.isnan, values)) == [False, True, True, True]


def test_an_ambiguous_number_follows_the_rest_of_its_table_or_is_named():
    assert sheet_of("a;b\n1.234;0,5\n").numbers(0) == [1234]
    assert sheet_of(workbook(Sheet=[["a", "b"], [1.234, "0,5"]])).numbers(0) == [1.234]
    with pytest.raises(RegardError, match=r"line 3: '1,234' in b could have decimals"):
        sheet_of("a;b\nx;7\ny;1,234\n").numbers(1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n\n", "is empty"),
        ("a,b\nx,1\ny,z,2\nw,3\n", "line 3 has 3 cells"),
        ('{"a": 1}\n{"a": \n', "line 2 is not valid JSON"),
        ('{"a": 1}\n[2]\n', "record 2"),
        (b"\xd0\xcf\x11\xe0" + bytes(9), r"old \.xls"),
    ],
)
def test_what_is_no_table_is_refused(content, message):
    with pytest.raises(RegardError, match=message):
        sheet_of(content)


def test_a_word_among_numbers_is_named():
    with pytest.raises(RegardError, match="line 3: 'two' in b is not a number"):
        sheet_of("a,b\nx,1\ny,two\nz,3\n", names=["a"]).numbers(1)


def test_names_of_groups_of_columns_above_the_header_are_a_title():
    sheet = sheet_of(f"When,Details,\n{CSV}", names=["day"])
    assert (sheet.header, cells(sheet), sheet.dropped) == (HEADER, ROWS, {"above the table": 1})
