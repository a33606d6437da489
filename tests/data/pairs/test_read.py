import contextlib
import csv
import json
import random
import zipfile

import pytest

from regard.data.pairs import read_pairs
from regard.errors import RegardError, RegardWarning
from tests.samples import PAIRS, delimited, gzipped, sides, workbook, zipped

pytestmark = pytest.mark.filterwarnings("error")


def table(rows, separator=",", **options):
    return delimited(rows, separator, lineterminator="\r\n", **options)


def tsv(rows):
    return "".join("\t".join(row) + "\n" for row in rows)


@pytest.fixture
def write(tmp_path, either_blocks):
    def write(name, text):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


@pytest.fixture
def read(write):
    return lambda text, columns=None, name="pairs.txt": read_pairs([write(name, text)], columns)


@pytest.mark.pitfall("T2")
def test_a_blank_side_drops_the_whole_pair(write):
    corpus = read_pairs([write("a.en", "a\n\nc\nd\n e \n"), write("a.fr", "A\nB\nC\n \nE")])
    assert sides(corpus) == [("a", "A"), ("c", "C"), ("e", "E")]
    assert corpus.dropped == {"blank source": 1, "blank target": 1}
    assert corpus.name == "a.en + a.fr"


@pytest.mark.pitfall("T3")
def test_unequal_line_counts_are_refused(write):
    with pytest.raises(RegardError, match=r"a\.en has 100 lines but .*a\.fr has 99"):
        read_pairs([write("a.en", "a\n" * 100), write("a.fr", "b\n" * 99)])


@pytest.mark.pitfall("T3")
def test_blank_lines_at_the_end_neither_count_nor_hide_a_missing_line(write):
    source = write("a.en", "a\nb\n")
    assert len(read_pairs([source, write("a.fr", "A\nB\n\n \n")]).pairs) == 2
    with pytest.raises(RegardError, match="has 2 lines"):
        read_pairs([source, write("a.fr", "A\n\n\n")])


@pytest.mark.parametrize("text", [tsv(PAIRS), table([("en", "fr"), *PAIRS])], ids=["tsv", "csv"])
def test_two_tables_are_not_taken_for_aligned_files(write, text):
    with pytest.raises(RegardError, match="a is a table, not a sentence on each line"):
        read_pairs([write("a", text), write("b", text)])


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL], ids=["minimal", "all"])
@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    "rows",
    [
        pytest.param(PAIRS, id="bare"),
        pytest.param([("English ", "FRANÇAIS"), *PAIRS], id="header"),
        pytest.param([("My export",), (), ("src", "tgt"), *PAIRS], id="title"),
        pytest.param([("# Saved today",), ("en-GB", "fr_FR"), *PAIRS], id="details"),
        pytest.param([*PAIRS[:2], (), ("", ""), *PAIRS[2:], ("", "")], id="blank rows"),
        pytest.param([(*pair, "") for pair in PAIRS], id="empty column"),
        pytest.param([(i, *pair, 0.5) for i, pair in enumerate(PAIRS)], id="id and score"),
        pytest.param([(*p, f"CC-BY 2.0 #{i} (me)") for i, p in enumerate(PAIRS)], id="credit"),
        pytest.param([("eng", s, "fra", t, "checked") for s, t in PAIRS], id="tags"),
        pytest.param([("Target text", "Source text"), *(p[::-1] for p in PAIRS)], id="reversed"),
        pytest.param([("id", "en", "fr", "source"), *(("x", *p, "web") for p in PAIRS)], id="wide"),
        pytest.param([("ID", "a", "b"), *((i, *p) for i, p in enumerate(PAIRS))], id="id header"),
    ],
)
def test_a_saved_table_reads_like_the_clean_one(read, rows, separator, quoting):
    corpus = read(table(rows, separator, quoting=quoting))
    assert (sides(corpus), corpus.dropped) == (PAIRS, {})


@pytest.mark.parametrize(
    "pairs",
    [
        PAIRS,
        [('"Stop!"', '"Arrête !"'), ("Go.", "Va.")],
        [('"It is late.', "« Il est tard."), ('Go home."', "Rentre. »")],
    ],
    ids=["mixed", "whole cells", "over two rows"],
)
def test_quotes_in_a_plain_tsv_are_text(read, pairs):
    assert sides(read(tsv(pairs))) == pairs


def test_a_tsv_quoted_only_around_commas_reads_like_the_clean_one(read):
    text = '"Yes, sir."\t"Oui, monsieur."\nGo.\tVa.\nNo way.\t"Non, jamais."\n'
    assert sides(read(text))[::2] == [("Yes, sir.", "Oui, monsieur."), ("No way.", "Non, jamais.")]


@pytest.mark.parametrize("separator", ",;\t")
def test_a_line_break_in_a_quoted_cell_becomes_a_space(read, separator):
    rows = [("One.\r\nTwo.", "Un.\n\nDeux."), ("Go.", "Va.")]
    assert sides(read(table(rows, separator))) == [("One. Two.", "Un. Deux."), ("Go.", "Va.")]


@pytest.mark.pitfall("T4")
@pytest.mark.parametrize("separator", ",\t")
def test_false_line_breaks_stay_inside_a_cell(read, separator):
    assert sides(read(f"a\u2028b\u0085c\rd{separator}e\n")) == [("a\u2028b\u0085c\rd", "e")]


@pytest.mark.parametrize(
    "first",
    [("English", "Anglais"), ("Source", "Source"), ("Hi.", "Ja."), ("cat", "chat"), ("No", "Non")],
)
def test_a_real_pair_is_not_taken_for_a_header(read, first):
    assert sides(read(tsv([first, *PAIRS]))) == [first, *PAIRS]


@pytest.mark.parametrize("rows", [[("it", "es")], [("Go.", "Va."), ("en", "fr")]])
def test_a_doubtful_header_is_settled_by_columns(read, rows):
    text = tsv(rows + PAIRS)
    with pytest.raises(RegardError, match=r"header or a sentence pair.*--columns"):
        read(text)
    assert sides(read(text, "1,2")) == rows + PAIRS
    assert sides(read(text, ",".join(rows[-1]))) == PAIRS


@pytest.mark.parametrize("header", [[], [("de", "en", "fr")]], ids=["bare", "header"])
def test_three_languages_are_settled_by_columns(read, header):
    text = table(header + [(f"Satz {i}.", *pair) for i, pair in enumerate(PAIRS)])
    with pytest.raises(RegardError, match="--columns SOURCE,TARGET"):
        read(text)
    assert sides(read(text, "2,3")) == PAIRS


def test_columns_can_name_any_header(read):
    assert sides(read(table([("Out", "In"), *(p[::-1] for p in PAIRS)]), "in, OUT")) == PAIRS


def test_english_as_the_second_column_gets_a_notice(read):
    with pytest.warns(RegardWarning, match="fr to en"):
        assert sides(read("fr,en\nVa.,Go.\n")) == [("Va.", "Go.")]


@pytest.mark.parametrize("columns", ["en", "1,1", "0,1", "1,3", "en,de", "en,1", "1,2,3", ","])
def test_wrong_columns_are_refused(read, columns):
    with pytest.raises(RegardError, match="--columns"):
        read(table([("en", "fr"), *PAIRS]), columns)


def test_rows_left_out_are_counted_by_reason(read):
    corpus = read("Saved:\ttoday\nen\tfr\na\tA\n\tB\nc\nd\td\tD\nen\tfr\ne\tE\n")
    assert sides(corpus) == [("a", "A"), ("e", "E")]
    assert corpus.dropped == {
        "above the header": 1,
        "blank source": 1,
        "blank target": 1,
        "too many columns": 1,
        "repeated header": 1,
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no sentence pairs"),
        ("en,fr\n", "no sentence pairs"),
        ("\ta\n\tb\n", "blank source: 2"),
        ("Go.\nStop.\n", "--data twice"),
        ("Yes, go.\nNo, stop.\n", "--data twice"),
        ("1\tGo.\n2\tStop.\n", "--data twice"),
        ("id,target,date\n1,Va.,2024-01-10\n", "--columns"),
        ("en,fr\nGo.,Va.\nYes, go.,Oui.\n", "line 3 has 3 cells"),
        ("en,fr,note\nGo.,Va.,\nYes, go.,Oui.,\n", "line 3 has 4 cells"),
        ('en,fr\n"a\nb",c\nGo.,"Va\n', "line 4.*opens a quote"),
        ('{"en":"Go."}\n', "--columns"),
    ],
)
def test_a_file_that_gives_no_sure_pairs_is_refused_with_the_cause(read, text, message):
    with pytest.raises(RegardError, match=message):
        read(text)


@pytest.mark.parametrize("either_blocks", ["whole"], indirect=True)
def test_no_text_ends_in_a_traceback(read):
    rng = random.Random(0)
    pieces = [*'\t\t,,;""\n\n\r 1a', "id", "en", "fr", "source", "Go on."]
    for _ in range(500):
        text = "".join(rng.choices(pieces, k=rng.randrange(20)))
        with contextlib.suppress(RegardError, RegardWarning):
            assert read(text, rng.choice([None, None, "1,2", "en,fr"])).pairs


def test_a_folder_or_zip_may_hold_a_source_and_a_target(tmp_path, write):
    paths = [write("a.ref", "Va.\n"), write("a.src", "Go.\n"), write("README.md", "Notes")]
    assert sides(read_pairs([tmp_path])) == [("Go.", "Va.")]
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for path in paths:
            archive.write(path, path.name)
    assert sides(read_pairs([tmp_path / "a.zip"])) == [("Go.", "Va.")]


@pytest.mark.parametrize("names", [("a.en", "a.de"), ("a.fr-en.fr", "a.fr-en.en")])
def test_an_order_taken_from_languages_gets_a_notice(tmp_path, write, names):
    write(names[0], "first\n")
    write(names[1], "second\n")
    with pytest.warns(RegardWarning, match=f"{names[0]} as the source"):
        assert sides(read_pairs([tmp_path])) == [("first", "second")]


@pytest.mark.parametrize("names", ["a b", "a.de a.fr", "one.en two.fr", "a.en a.fr b.en"])
def test_a_folder_with_no_evident_order_is_refused(tmp_path, write, names):
    for name in names.split():
        write(name, "Go.\n")
    with pytest.raises(RegardError, match="--data twice"):
        read_pairs([tmp_path])


@pytest.mark.parametrize(
    ("names", "count"),
    [
        ("europarl/train.tsv.gz", 74_678),
        ("europarl/test.tsv.gz", 3_436),
        ("tatoeba/fra-eng.zip", 167_130),
        ("multi30k/raw/train.en.gz multi30k/raw/train.fr.gz", 29_000),
        ("multi30k/raw/val.en.gz multi30k/raw/val.fr.gz", 1_014),
        ("newstest/news-test2008.eng newstest/news-test2008.fra", 2_051),
        ("newstest/newstest2013.eng newstest/newstest2013.fra", 3_000),
    ],
)
def test_public_corpora_give_their_published_counts(shared_data, names, count):
    corpus = read_pairs([shared_data / name for name in names.split()])
    assert (len(corpus.pairs), corpus.dropped) == (count, {})


@pytest.mark.parametrize("name", ["newstest/newstest2013.fra", "multi30k/raw/val.en.gz"])
def test_half_of_a_public_corpus_asks_for_the_other(shared_data, name):
    with pytest.raises(RegardError, match="--data twice"):
        read_pairs([shared_data / name])


MANY = [(f"{source} ({n})", f"{target} ({n})") for n in range(6) for source, target in PAIRS]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("English French Source Reference", "{en} {fr} {site} doc-{n}"),
        ("Ref English Source French", "A{n} {en} {site} {fr}"),
        ("English Translation Source", "{en} {fr} {site}"),
        ("", "{site} {en} {fr}"),
        ("0 1", "{en} {fr}"),
        (" 0 1", "{n} {en} {fr}"),
        ("en fr", "{n} {en} {fr}"),  # As R writes row names.
    ],
)
def test_labels_and_ids_are_no_side_whatever_they_are_called(read, header, row):
    rows = [
        [cell.format(n=n, en=en, fr=fr, site=("web", "books")[n % 2]) for cell in row.split()]
        for n, (en, fr) in enumerate(MANY)
    ]
    assert sides(read(tsv([header.split(" "), *rows, []]))) == MANY


@pytest.mark.parametrize("header", ["Source English Yoruba", "source target English French"])
def test_a_header_that_leaves_the_sides_in_doubt_is_refused(read, header):
    names = header.split()
    rows = [("web", *pair) if len(names) == 3 else pair * 2 for pair in MANY]
    with pytest.raises(RegardError, match="cannot tell which columns"):
        read(tsv([names, *rows]))


def test_a_phrasebook_is_read_only_if_it_runs_one_way(read):
    rows = [("English", "French", *pair) for pair in MANY]
    assert sides(read(table(rows))) == MANY
    mixed = table([("French", "English", "Va.", "Go."), *rows])
    with pytest.raises(RegardError, match="column 1 has English, French"):
        read(mixed)
    assert sides(read(mixed, "3,4")) == [("Va.", "Go."), *MANY]


def test_a_formula_that_failed_is_no_translation(read):
    corpus = read(tsv([*PAIRS, ("Go.", "#N/A"), ("#VALUE!", "Va."), ("None", "NULL")]))
    assert (sides(corpus), corpus.dropped) == ([*PAIRS, ("None", "NULL")], {"spreadsheet error": 2})


@pytest.mark.parametrize("orient", ["split", "index", "columns", "table", "list"])
def test_every_form_of_json_that_pandas_saves(read, orient):
    import pandas as pd

    frame = pd.DataFrame(PAIRS, columns=["en", "fr"])
    text = json.dumps(frame.to_dict(orient)) if orient == "list" else frame.to_json(orient=orient)
    assert sides(read(text, name="pairs.json")) == PAIRS


def test_aligned_files_that_a_spreadsheet_saved_lose_their_quotes_and_header(tmp_path, write):
    sources, targets = (
        [[cell] for cell in side] for side in zip(("en", "fr"), *PAIRS, strict=True)
    )
    (tmp_path / "b.xlsx").write_bytes(workbook(one=targets))
    for target in (write("b.csv", table(targets)), tmp_path / "b.xlsx"):
        corpus = read_pairs([write("a.csv", table(sources)), target])
        assert (sides(corpus), corpus.dropped) == (PAIRS, {"header": 1})


def test_a_table_is_not_one_side_of_aligned_files(write):
    with pytest.raises(RegardError, match=r"a\.txt is a table"):
        read_pairs([write("a.txt", tsv(PAIRS)), write("b.txt", "Va.\n" * len(PAIRS))])


def test_standard_input_is_not_both_sides():
    with pytest.raises(RegardError, match="only one of the two"):
        read_pairs(["-", "-"])


def test_a_packed_file_can_be_looked_at_while_it_is_read(tmp_path, small_blocks):
    for name, side in zip("ab", zip(*MANY, strict=True), strict=True):
        (tmp_path / name).write_bytes(gzipped("\n".join(side * 9).encode()))
    assert sides(read_pairs([tmp_path / "a", tmp_path / "b"])) == MANY * 9


def test_a_zip_from_opus_is_read_without_its_ids(tmp_path):
    files = {"README": "", "B.en-fr.en": "Go.", "B.en-fr.fr": "Va.", "B.en-fr.xml": "<?xml ?>"}
    (tmp_path / "opus.zip").write_bytes(zipped(files))
    with pytest.warns(RegardWarning, match=r"B\.en-fr\.en as the source"):
        assert sides(read_pairs([tmp_path / "opus.zip"])) == [("Go.", "Va.")]


@pytest.mark.parametrize("packed", [False, True])
def test_each_part_is_taken_from_files_that_are_named_for_them(tmp_path, write, packed):
    files = {"train.tsv": "Go.\tVa.", "test.src": "No.", "test.tgt": "Non."}
    for name, text in files.items():
        write(name, text)
    if packed:
        (tmp_path := tmp_path / "set.zip").write_bytes(zipped(files))
    with pytest.warns(RegardWarning, match="Only the training files"):
        assert sides(read_pairs([tmp_path])) == [("Go.", "Va.")]
    assert sides(read_pairs([tmp_path], part="test")) == [("No.", "Non.")]


def test_a_hidden_sheet_is_not_the_first_choice(tmp_path):
    import openpyxl

    (path := tmp_path / "a.xlsx").write_bytes(workbook(lists=[("a", "b")] * 3, pairs=PAIRS))
    book = openpyxl.load_workbook(path)
    book["lists"].sheet_state = "hidden"
    book.save(path)
    with pytest.warns(RegardWarning, match="Reading the sheet 'pairs'"):
        assert sides(read_pairs([path])) == PAIRS
