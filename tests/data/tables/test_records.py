import json
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import pandas as pd
import pytest

from regard import RegardError, RegardWarning
from regard.data.documents import read_documents
from regard.data.labelled import read_labelled
from regard.data.pairs import read_pairs
from regard.data.series.reader import Reading, read_series
from regard.data.sources import File
from regard.data.tables.loading import read_sheet
from tests.samples import PAIRS, as_parquet, json_lines, objects, sides, workbook

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.usefixtures("either_blocks")]
each_format = pytest.mark.parametrize("save", [json_lines, as_parquet])

PLAIN = objects([("en", "fr"), *PAIRS])


def file(content, name="data"):
    return File(name, content.encode() if isinstance(content, str) else content)


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(PLAIN),
        json.dumps({"version": 1, "data": PLAIN}, indent=2),
        "\n".join(json.dumps(each, indent=1) for each in PLAIN),
        "\n" + json_lines(PLAIN).replace("\n", "\n\n"),
        pd.DataFrame(PLAIN).to_json(),
    ],
    ids=["array", "wrapped", "indented objects", "blank lines", "pandas' columns"],
)
def test_the_usual_shapes_of_json_read_alike(text):
    corpus = read_pairs([file(text)])
    assert (sides(corpus), corpus.dropped) == (PAIRS, {})


@each_format
def test_the_translation_column_is_read_whatever_stands_beside_it(save):
    rows = [{"af": "Gaan.", "zu": "Hamba."}, {"af": "Nee.", "zu": None}, None]
    records = [{"source": "web", "text": "a note", "translation": row} for row in rows]
    corpus = read_pairs([file(save(records))])
    assert sides(corpus) == [("Gaan.", "Hamba.")]
    assert corpus.dropped == {"blank target": 1}
    assert sides(read_pairs([file(save(records))], "zu,af")) == [("Hamba.", "Gaan.")]


@each_format
@pytest.mark.parametrize(
    "languages",
    [
        {"de": "Geh.", "en": "Go.", "fr_CA": "Va."},
        {"language": ["de", "en", "fr_CA"], "translation": ["Geh.", "Go.", "Va."]},
    ],
)
def test_a_third_language_is_settled_by_columns(save, languages):
    data = file(save([{"translation": languages}]))
    with pytest.raises(RegardError, match="--columns SOURCE,TARGET"):
        read_pairs([data])
    for columns in ("en,fr", "english,translation.fr-CA"):
        corpus = read_pairs([data], columns)
        assert (sides(corpus), corpus.languages) == ([("Go.", "Va.")], ("en", "fr"))


@pytest.mark.pitfall("T4")
@each_format
def test_only_a_line_feed_in_a_value_becomes_a_space(save):
    records = [{"en": "a\u2028b\x85c\rd", "fr": " e \r\n\nf\n"}]
    assert sides(read_pairs([file(save(records))])) == [("a\u2028b\x85c\rd", "e f")]


def test_a_first_record_that_lacks_a_key_does_not_turn_the_pairs_round():
    rows = [{"fr": "Non."}, {"en": "Go.", "fr": "Va.", "comment": "Checked"}]
    corpus = read_pairs([file(json_lines({"translation": row} for row in rows))])
    assert (sides(corpus), corpus.dropped) == ([("Go.", "Va.")], {"blank source": 1})


def test_pairs_may_be_on_any_sheet_of_a_workbook():
    book = file(workbook(Old=[("a", "b"), ("c", "d")], New=[("Terms",), ("EN", "FR"), *PAIRS]))
    assert sides(read_pairs([book], sheet="new")) == PAIRS
    with pytest.warns(RegardWarning, match="--sheet chooses another: 'New'"):
        read_pairs([book])


def test_the_types_of_parquet_become_the_cells_of_a_csv():
    moment = datetime(2024, 1, 2, tzinfo=timezone(timedelta(hours=1)))
    values = [date(2024, 1, 2), moment, Decimal("1.234"), float("nan"), "é".encode(), b"\xff", [1]]
    sheet = read_sheet(file(as_parquet([dict(zip("abcdefg", values, strict=True))])))
    cells = ["2024-01-02", "2024-01-02 00:00:00+01:00", "1.234", "", "é", "", "[1]"]
    assert (sheet.rows[0].cells, sheet.numbers(2)) == (cells, [1.234])


@pytest.mark.parametrize("name", ["date", None])
def test_a_frame_s_index_gives_the_dates(name):
    days = pd.date_range("2024-01-01", periods=3, name=name)
    series = read_series(file(pd.DataFrame({"v": [1.5, 2, 4]}, days).to_parquet()), Reading())
    assert (list(series.dates), series.values[:, 0].tolist()) == (list(days), [1.5, 2, 4])


def test_class_labels_are_read_by_their_names():
    features = {"label": {"names": ["bad", "good"], "_type": "ClassLabel"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    records = objects([("text", "label"), ("Yes", 1), ("No", 0), ("Withheld", -1)])
    found = read_labelled(file(as_parquet(records, metadata)), None, None)
    assert ([row.target for row in found.rows], found.dropped) == (["good", "bad"], {"no label": 1})


@each_format
def test_a_record_of_running_text_keeps_its_lines(save):
    rows = [("url", "Content"), ("a", "One.\r\n\r\nTwo."), ("b", " "), ("c", None), ("d", "Last")]
    data = file(save(objects(rows)))
    text = read_documents([data])
    assert (list(text.documents), text.dropped) == (["One.\n\nTwo.", "Last"], {"blank record": 2})
    assert list(read_documents([data], "paragraphs").documents) == ["One.", "Two.", "Last"]
    assert list(read_documents([data], column="url").documents) == list("abcd")
    with pytest.raises(RegardError, match=r"are q, a\. Give one of them to --columns"):
        read_documents([file(save([{"q": "Why?", "a": "So.", "n": 1}]))])


def test_a_text_file_that_begins_like_json_is_running_text():
    assert list(read_documents([file('{"a": 1} is JSON', "a.txt")]).documents) == [
        '{"a": 1} is JSON'
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (json_lines(PLAIN)[:-9], "line 5 is not valid JSON"),
        (json_lines(PLAIN).replace('"Yes', "Yes"), "line 3 is not valid JSON"),
        (json.dumps(PLAIN)[:-1], "array does not end"),
        (as_parquet(PLAIN)[:-9], "cut short or corrupt"),
    ],
    ids=["cut line", "bad line", "cut array", "cut Parquet"],
)
def test_a_damaged_file_is_refused_and_not_read_in_part(content, message):
    with pytest.raises(RegardError, match=message):
        read_pairs([file(content)])
