"""Rows about text and scores, from the file that a user gives to what a command prints."""

import csv
import json
import re
import shutil

import pytest

from regard.training import folder
from tests import series
from tests.published import SST2
from tests.workbench import GRU, refusal, succeeds

TEXT = "The cat sleeps.\nMy sisters see the café.\nThe naïve dog runs.\n"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def given(tmp_path):
    def given(content, name="given.txt"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    return given


def translated(run, file):
    return succeeds("translate", run, "--input", file, "--beam", 1)


@pytest.mark.pitfall("T2")
def test_pairs_with_a_blank_side_are_reported_and_the_rest_stay_aligned(given):
    data = "--data", given("a\n\nc\nd\ne\n", "a.en"), "--data", given("A\nB\nC\n\nE\n", "a.fr")
    rows = map(json.loads, succeeds("data", *data, "--dump").out.splitlines())
    assert [row["source"] + row["target"] for row in rows] == ["aA", "cC", "eE"]
    report = succeeds("data", *data).out
    assert re.search(r"1\W+blank source", report) and re.search(r"1\W+blank target", report), report


@pytest.mark.pitfall("T4")
def test_false_line_breaks_give_one_line_of_translation(run, given):
    assert translated(run, given("The\u2028cat\x85sees\rthe dog.\nb\n")).out.count("\n") == 2


@pytest.mark.pitfall("T5")
def test_a_mark_and_crlf_train_the_same_vocabulary_and_outputs(corpus, given, tmp_path):
    windows = given("\ufeff" + corpus.read_text("utf-8").replace("\n", "\r\n"), "windows.tsv")
    for data, out in ((corpus, "plain"), (windows, "windows")):
        succeeds(
            "train", "--data", data, "-m", GRU, "--steps", 1, "--split", "50,2,2", "--out", out
        )
    for name in (folder.TOKENIZER, folder.OUTPUTS):
        assert len({(tmp_path / out / name).read_bytes() for out in ("plain", "windows")}) == 1


@pytest.mark.pitfall("T6")
def test_translate_reads_what_windows_saves_and_refuses_what_is_not_text(run, given):
    expected = translated(run, given(TEXT)).out
    assert translated(run, given(TEXT.encode("utf-16"))).out == expected
    legacy = translated(run, given(TEXT.encode("cp1252")))
    assert legacy.out == expected and "Windows-1252" in legacy.err
    broken = TEXT.encode().replace("ï".encode(), b"\xc3")
    assert "given.txt, line 3" in refusal("translate", run, "--input", given(broken))
    assert "given.txt, line 1" in refusal(
        "translate", run, "--input", given(b"\x7fELF\2" + bytes(99))
    )


@pytest.mark.pitfall("E4")
def test_the_settings_of_bleu_and_chrf_are_printed(run, pairs, given):
    data = given("".join(f"{pair.source}\t{pair.target}\n" for pair in pairs[:3]), "t.tsv")
    printed = succeeds("evaluate", run, "--data", data, "--beam", 1).out
    assert re.search(r"BLEU nrefs:1\|.*tok:13a", printed) and re.search(r"chrF nrefs:1\|", printed)


@pytest.mark.pitfall("E5")
def test_a_label_that_a_tab_or_a_carriage_return_leads_is_no_formula(hub, given, tmp_path):
    config = shutil.copytree(hub / SST2, tmp_path / "model") / "config.json"
    labels = {"id2label": {"0": "\t=1", "1": "\r=2"}, "label2id": {"\t=1": 0, "\r=2": 1}}
    config.write_text(json.dumps(json.loads(config.read_text()) | labels))
    succeeds("predict", "model", "--input", given("\r=1+1\n"), "--output", "out.csv")
    with (tmp_path / "out.csv").open(newline="", encoding="utf-8") as table:
        header, (text, label, *_) = csv.reader(table)
    assert header == ["text", "label", "'\t=1", "'\r=2"]
    assert text == "'=1+1" and label in header[2:]


@pytest.mark.pitfall("E5")
def test_a_negative_forecast_stays_a_number_under_a_header_that_stays_text(tmp_path):
    frame = series.monthly().rename(columns={"sales": "=1+1"})
    frame.iloc[-1, 1] = -0.5
    data = series.saved(frame, tmp_path / "series.csv")
    run = series.train(data, tmp_path / "run", "last-value").folder
    succeeds("predict", run, "--input", data, "--output", "out.csv")
    header, first, *_ = (tmp_path / "out.csv").read_text("utf-8").splitlines()
    assert header == "month,'=1+1,rate"
    assert float(first.split(",")[2]) == pytest.approx(-0.5)
