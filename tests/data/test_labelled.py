import json
import zipfile

import pytest

from regard import RegardError, RegardWarning
from regard.data.corpus import Pair
from regard.data.labelled import label_key, read_labelled, read_parts, read_texts

ROWS = [Pair(f"The soup of day {n} was {word}", word) for n in range(6) for word in ("good", "bad")]
TEXTS = [row.source for row in ROWS]


def table(line, header=None):
    lines = [line.format(n=n, text=row.source, label=row.target) for n, row in enumerate(ROWS)]
    return "\n".join([header, *lines] if header else lines) + "\n"


@pytest.fixture
def saved(tmp_path):
    def saved(content, name="data.csv"):
        (tmp_path / name).write_text(content, "utf-8")
        return tmp_path / name

    return saved


@pytest.mark.parametrize(
    "content",
    [
        table("{text}\t{label}"),
        table("{label}\t{text}"),
        table("{n},{label},{text}"),
        table("{n},{text},{label}", ",Review_Text,SENTIMENT"),
        table("{label};u{n};{text}", "Urteil;Gast;Bewertung"),
        table("{text},5,{label}", "comment,stars,label"),
        table('{{"id": {n}, "text": "{text}", "label": "{label}"}}'),
    ],
)
def test_the_text_and_the_label_are_found_by_name_or_by_content(saved, content):
    assert read_labelled(saved(content), None, None).rows == ROWS


def test_columns_that_could_each_be_the_label_must_be_named(saved):
    path = saved(table("{text},{label},{label}", "text,mine,yours"))
    with pytest.raises(RegardError, match=r"holds the labels.*'mine', 'yours'.*--columns"):
        read_labelled(path, None, None)
    assert read_labelled(path, "text,Yours", None).columns == ("text", "yours")
    assert read_labelled(path, "1,2", None).rows == ROWS


def test_rows_that_are_left_out_are_counted_by_reason(saved):
    found = read_labelled(saved("text,label\na,1\n,0\nb,\nc,NA\n,\nd,0\n"), None, None)
    assert (len(found.rows), found.dropped) == (2, {"blank text": 1, "no label": 2})
    words = read_labelled(saved("text,label\na,none\nb,spam\n"), None, None)
    assert [row.target for row in words.rows] == ["none", "spam"]


@pytest.mark.parametrize(
    ("content", "columns", "message"),
    [
        (table("{n},{text}", "id,text"), None, "no column of labels"),
        ("text,score\n" + "".join(f"a b,0.{n}\n" for n in range(30)), None, "not labels"),
        (table("{text},{label}", "text,label"), "text", "TEXT|text's column"),
        (table("{text},{label}", "text,label"), "text,1", "twice"),
    ],
)
def test_a_table_without_labels_is_refused(saved, content, columns, message):
    with pytest.raises(RegardError, match=message):
        read_labelled(saved(content), columns, None)


def test_a_folder_or_a_zip_gives_its_parts_by_name(saved, tmp_path):
    files = [saved(f"text\tlabel\n{name} a\t1\n", name) for name in ("x_train.tsv", "dev.tsv")]
    files.append(saved(table("{n}\t{text}", "index\tsentence"), "test.tsv"))
    with pytest.warns(RegardWarning, match="test.tsv has no labels"):
        parts = read_parts(tmp_path, None, None)
    assert {part: found.name for part, found in parts.items()} == {
        "train": "x_train.tsv",
        "valid": "dev.tsv",
    }
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for file in files[:2]:
            archive.write(file, f"data/{file.name}")
    assert read_parts(tmp_path / "all.zip", None, None) == parts
    files[0].unlink()
    with pytest.raises(RegardError, match="--data, --valid and --test"):
        read_parts(tmp_path, None, None)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "Good, very\n\nBad, sadly\n"),
        ("a.txt", "Good, very\t\n\nBad, sadly\t0\n"),
        ("a.csv", 'Review\n"Good, very"\n\n"Bad, sadly"\n'),
        ("a.csv", 'id,words\n7,"Good, very"\n8,\n9,"Bad, sadly"\n'),
        ("a", "\n".join(json.dumps({"text": t}) for t in ("Good, very", None, "Bad, sadly"))),
    ],
)
def test_each_row_to_predict_gives_one_text(saved, name, content):
    assert [*read_texts(saved(content, name), None, None)] == ["Good, very", "", "Bad, sadly"]


def test_the_column_to_predict_is_that_of_training_unless_another_is_named(saved):
    path = saved(table("{text},{text}!", "ours,theirs"))
    assert read_texts(path, None, None, known="ours") == TEXTS
    assert read_texts(path, "theirs", None, known="ours") == [f"{text}!" for text in TEXTS]


def test_both_files_of_restaurant_reviews_give_the_same_rows(shared_data):
    names = "yelp_labelled.txt", "Restaurant_Reviews.tsv"
    first, second = (read_labelled(shared_data / "reviews" / n, None, None).rows for n in names)
    assert [row.target for row in first] == [row.target for row in second]
    assert len(first) == 1000
    assert sum(a != b for a, b in zip(first, second, strict=True)) == 5


@pytest.mark.parametrize("date", ["2024-01-1{n}", "1{n} Jan 2024 10:00"])
def test_dates_are_not_taken_for_the_texts(saved, date):
    with pytest.raises(RegardError, match="holds the texts"):
        read_labelled(saved(table(date + ",,{label}", "posted,review,label")), None, None)
    content = table(date + ",{label} soup,{label}", "posted,said,label")
    assert read_labelled(saved(content), None, None).columns == ("said", "label")


def test_a_row_of_totals_is_no_example_and_makes_no_label(saved):
    rows = "text,label\n" + "".join(f"{text},{n % 2}\n" for n, text in enumerate(TEXTS))
    found = read_labelled(saved(rows + "Total,6\n"), None, None)
    assert ([row.source for row in found.rows], found.dropped) == (TEXTS, {"row of totals": 1})
    assert read_labelled(saved(rows + "Average,0\n"), None, None).rows[-1] == Pair("Average", "0")


@pytest.mark.parametrize(("first", "count"), [("１", 13), ("about 1", 13), ("#DIV/0!", 12)])
def test_an_odd_label_does_not_make_a_header_of_the_first_row(saved, first, count):
    rows = f"Fine.\t{first}\n" + "".join(f"{text}.\t{n % 2}\n" for n, text in enumerate(TEXTS))
    found = read_labelled(saved(rows), None, None)
    assert (len(found.rows), sum(found.dropped.values())) == (count, 13 - count)


def test_a_whole_number_is_one_label_however_it_is_spelt():
    assert set(map(label_key, ["1", "1.0", "+1", "1.", "１", "1.000000000000000000e+00"])) == {"1"}


def test_a_line_to_label_is_stripped_as_a_cell_in_training_is(saved):
    texts = read_texts(saved(" Good. \n \nBad.\n", "a.txt"), None, None)
    assert list(texts) == ["Good.", "", "Bad."]


def test_a_sheet_of_what_is_no_workbook_gets_a_notice(saved):
    with pytest.warns(RegardWarning, match="--sheet does not apply"):
        assert [*read_texts(saved("text\nGood.\n", "a.csv"), None, "Notes")] == ["Good."]


def test_a_second_column_that_could_be_the_label_gets_a_notice(saved):
    path = saved(table("food,{text},{label}", "Category,Review,Rating"))
    with pytest.warns(RegardWarning, match="from Category. --columns 'Review,Rating'"):
        read_labelled(path, None, None)
    assert read_labelled(path, "Review,Rating", None).rows == ROWS


def test_lists_of_labels_are_refused(saved):
    lines = [json.dumps({"text": row.source, "labels": [row.target, "food"]}) for row in ROWS]
    with pytest.raises(RegardError, match="only one label"):
        read_labelled(saved("\n".join(lines), "data.jsonl"), None, None)


def test_a_test_part_whose_labels_are_hidden_is_left_out(saved, tmp_path):
    saved(table("{text},{label}", "text,label"), "train.csv")
    saved(table("{text},-1", "text,label"), "test.csv")
    with pytest.warns(RegardWarning, match=r"test\.csv has no labels"):
        assert list(read_parts(tmp_path, None, None)) == ["train"]
