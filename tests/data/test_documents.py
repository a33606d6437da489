import gzip

import pytest

from regard import RegardError, RegardWarning
from regard.data.documents import read_documents, split_in_order
from regard.data.ragged import Texts
from tests.samples import delimited, workbook, write

pytestmark = pytest.mark.usefixtures("either_blocks")


def parts_of(documents, sizes=None, **given):
    given = {part: Texts.of(texts) for part, texts in given.items()}
    return tuple(map(list, vars(split_in_order(Texts.of(documents), sizes, **given)).values()))


def test_each_file_of_a_folder_is_a_document_in_the_order_of_names(tmp_path):
    (tmp_path / "b.txt.gz").write_bytes(gzip.compress("\ufeffé\r\n\r\nb".encode()))
    for name, text in (("a.txt", "a\n"), ("blank", " \n"), ("README", "notes"), ("c", "c")):
        (tmp_path / name).write_text(text)
    text = read_documents([str(tmp_path), str(tmp_path / "a.txt")])
    assert list(text.documents) == ["a\n", "é\n\nb", "c", "a\n"]
    assert text.dropped == {"blank file": 1}


@pytest.mark.parametrize(
    ("unit", "documents"),
    [("paragraphs", ["a\n b\u2028c", "d"]), ("lines", ["a", " b\u2028c", "d"])],
)
def test_a_file_can_be_cut_into_smaller_documents(tmp_path, unit, documents):
    (tmp_path / "t").write_text("\na\n b\u2028c\n \n\nd\n", "utf-8")
    assert list(read_documents([str(tmp_path / "t")], unit).documents) == documents


@pytest.mark.parametrize(
    ("sizes", "parts"),
    [
        ("0.9,0,0.1", (["aé漢d", "efghi"], [], ["j"])),
        ("0.3,0.2,0.5", (["aé漢"], ["d", "e"], ["fghij"])),
        ("2,1,2", (["aé"], ["h"], ["ij"])),
        (None, (["aé漢d", "efghi"], [], ["j"])),
    ],
)
def test_parts_are_cut_in_order_with_the_test_last(sizes, parts):
    assert parts_of(["aé漢d", "efghij"], sizes) == parts


def test_given_parts_take_nothing_from_the_training_text():
    assert parts_of(["a" * 99], valid=["v"], test=["t"]) == (["a" * 99], ["v"], ["t"])


@pytest.mark.parametrize(("sizes", "reason"), [(None, "Too little"), ("5,0,5", "10 characters")])
def test_too_little_text_is_refused(sizes, reason):
    with pytest.raises(RegardError, match=reason):
        parts_of(["a"], sizes)


def test_folders_that_are_not_read_are_named(tmp_path):
    for name in ("intro.txt", "one/a.txt", "two/a.txt", ".git/a"):
        write(tmp_path / name, name)
    with pytest.warns(RegardWarning, match=r"not its folders: one, two\.$"):
        assert list(read_documents([tmp_path]).documents) == ["intro.txt"]


def test_each_row_of_a_tables_column_is_a_document(tmp_path):
    rows = [("id", "story"), (1, 'Once, "upon" a time'), (2, "The end")]
    path, texts = write(tmp_path / "a.csv", delimited(rows)), [text for _, text in rows[1:]]
    assert list(read_documents([path], column="story").documents) == texts
    book = write(tmp_path / "a.xlsx", workbook(one=rows))
    assert list(read_documents([book]).documents) == texts
    with pytest.warns(RegardWarning, match="--columns NAME"):
        assert list(read_documents([path]).documents) == [delimited(rows)]
