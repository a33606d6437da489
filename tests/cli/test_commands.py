import errno
import gzip
import json
import os
import re
import subprocess
import sys

import pytest

import regard
from tests.workbench import BAHDANAU, GRU, python, refusal, succeeds, write_lines

LINES = ["The cat sleeps.", "My sisters see the café."]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")


def test_train_prints_results_and_keeps_progress_apart(corpus, tmp_path):
    flags = "--steps", 2, "--seed", 5, "--lr", 0.003, "--batch-size", 200, "--split", "200,5,6"
    done = succeeds("train", "translation", "-m", BAHDANAU, "--data", corpus, *flags)
    (out,) = (tmp_path / "runs").iterdir()
    assert done.out.endswith(f"Run: runs/{out.name}\n")
    assert "0 of 6" in done.out
    assert "tokens/s" in done.err
    assert "tokens/s" not in done.out
    settings = json.loads((out / "settings.json").read_text())
    assert [settings["recipe"][key] for key in ("steps", "seed", "lr")] == [2, 5, 0.003]
    assert settings["terms"]["batch_size"] == 200


def test_compare_takes_a_config_that_flags_override(corpus, tmp_path):
    config = [f"data = '{corpus}'", f"models = ['{GRU}', 'rnn(dim=8)']", "steps = 9", "beam = 1"]
    write_lines(tmp_path / "c.toml", [*config, "match-parameters = true", "max_length = 40"])
    done = succeeds("compare", "--config", "c.toml", "--steps", 1, "--seeds", 2, "--out", "c")
    results = json.loads((tmp_path / "c" / "results.json").read_text("utf-8"))
    assert [(run["steps"], run["beam"]) for run in results["runs"]] == [(1, 1)] * 4
    assert results["terms"]["matched_parameters"]
    assert "Paired bootstrap" in done.out
    assert done.out.endswith("Report: c/report.html\n")
    assert "Notice" not in done.out
    cut = re.findall(r"Notice: (.*), did not end its translation of test pair", done.err)
    assert cut == [f"{run['model']}, seed {run['seed']}" for run in results["runs"]]


def test_evaluate_prints_one_run_as_json_and_notices_apart(run, tmp_path):
    write_lines(tmp_path / "t.tsv", ["The cat sleeps.\tLe chat dort.", "A dog.\t", "Hi.\tSalut."])
    done = succeeds("evaluate", run, "--data", "t.tsv", "--json", "--beam", 2)
    result = json.loads(done.out)
    promised = {
        "model",
        "seed",
        "parameters",
        "steps",
        "seconds",
        "backends",
        "metrics",
        "by_length",
    }
    assert promised <= result.keys()
    assert (result["sentences"], result["beam"]) == (2, 2)
    assert "Notice: Pairs left out: 1 (blank target)." in done.err


@pytest.mark.pitfall("T1")
def test_blank_lines_keep_their_place_in_the_output_and_the_alignments(run, tmp_path):
    (tmp_path / "in").write_text("The cat sleeps.\n\n   \nb")
    assert succeeds("translate", run, "--input", "in", "--output", "out", "--align", "al").out == ""
    texts, links = ((tmp_path / name).read_text("utf-8").split("\n") for name in ("out", "al"))
    assert list(map(bool, texts)) == list(map(bool, links)) == [True, False, False, True, False]
    pairs = [tuple(map(int, link.split("-"))) for link in links[0].split()]
    assert sorted(target for _, target in pairs) == list(range(len(texts[0].split())))
    assert {source for source, _ in pairs} <= {0, 1, 2}


@pytest.mark.pitfall("T7")
def test_an_over_long_line_is_one_line_out_with_a_notice(run, tmp_path):
    write_lines(tmp_path / "in", ["a", "the cat " * 200, "b"])
    done = succeeds("translate", run, "--input", "in", "--beam", 1)
    assert done.out.count("\n") == 3
    assert re.search("Notice: .* line 2 in pieces", done.err)


@pytest.mark.pitfall("T5")
@pytest.mark.filterwarnings("ignore:.*length cap")
def test_a_mark_crlf_and_gzip_change_nothing(run, tmp_path):
    expected = "".join(f"{line}\n" for line in regard.load(run).translate(LINES))
    windows = ("\ufeff" + "\r\n".join([*LINES, ""])).encode()
    for name, content in (("windows", windows), ("packed.gz", gzip.compress(windows))):
        (tmp_path / name).write_bytes(content)
        assert succeeds("translate", run, "--input", name).out == expected


@pytest.mark.pitfall("T5")
@pytest.mark.filterwarnings("ignore:.*length cap")
def test_standard_input_and_output_are_utf8_in_any_locale(run, pairs):
    lines = LINES + [pair.source for pair in pairs[:30]]
    expected = "".join(f"{line}\n" for line in regard.load(run).translate(lines))
    assert not expected.isascii()
    windows = ("\ufeff" + "\r\n".join(lines)).encode()
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = python("-m", "regard", "translate", run, stdin=windows, **locale)
    assert (done.returncode, done.stdout) == (0, expected.encode())


def test_data_tells_what_was_read_and_dumps_it(tmp_path):
    write_lines(tmp_path / "en", ["one\u2028two", "", "three", "four", "five"])
    write_lines(tmp_path / "fr", ["un deux", "x", "trois", " ", "cinq é"])
    arguments = "data", "translation", "--data", "en", "--data", "fr"
    told, dumped = succeeds(*arguments), succeeds(*arguments, "--dump")
    assert "3 pairs" in told.out
    assert "1 (blank source); 1 (blank target)" in told.out
    assert "1 (blank source); 1 (blank target)" in dumped.err
    rows = [tuple(json.loads(line).values()) for line in dumped.out.splitlines()]
    assert rows == [("one\u2028two", "un deux"), ("three", "trois"), ("five", "cinq é")]


@pytest.mark.pitfall("T3")
@pytest.mark.parametrize("command", ["train", "compare", "evaluate", "data", "train --test"])
def test_unequal_line_counts_are_refused_before_any_work(run, corpus, tmp_path, command):
    write_lines(tmp_path / "a.en", [f"line {n}" for n in range(100)])
    write_lines(tmp_path / "a.fr", [f"ligne {n}" for n in range(99)])
    first, flag = {
        "evaluate": (["evaluate", run], "--data"),
        "train --test": (["train", "--data", corpus], "--test"),
    }.get(command, ([command], "--data"))
    assert "a.en has 100 lines but a.fr has 99" in refusal(*first, flag, "a.en", flag, "a.fr")
    assert not (tmp_path / "runs").exists()


@pytest.mark.pitfall("K2")
def test_a_full_disk_ends_with_the_files_name(corpus, monkeypatch):

    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    message = refusal("train", "--data", corpus, "-m", GRU, "--steps", 1, "--out", "out")
    assert "out/settings.json: No space left" in message


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("trian", "No such command"),
        ("train translate", "Did you mean translation"),
        ("train pairs.tsv", "after --data"),
        ("train --data missing.tsv", "missing.tsv does not exist"),
        ("train --data DATA -m gru -m lstm", "regard compare"),
        ("train --data DATA -m gru:badanau", "Did you mean bahdanau"),
        ("train --data DATA --steps 0", "steps must be"),
        ("train --data DATA --steps many", "--steps"),
        ("train --data DATA --steps 1 --minutes 1", "only one"),
        ("train --data DATA --lr -1", "lr must be"),
        ("train --data DATA --split 0.8,0.2", "three sizes"),
        ("train --data DATA --config missing.toml", "missing.toml does not exist"),
        ("train --data DATA --out in", "Cannot use in"),
        ("train --data DATA -m gru(dim=16) --steps 3 --lr 1e30", "diverged at step"),
        ("train --columns 1,2", "--data"),
        ("compare --data DATA --seeds 0", "seeds must be"),
        ("compare gru", "after -m"),
        ("evaluate RUN", "--data"),
        ("evaluate . --data DATA", "not a run folder"),
        ("evaluate RUN --data DATA --batch-size 0", "batch_size must be"),
        ("translate . --input in", "not a run folder"),
        ("translate RUN --input missing", "missing does not exist"),
        ("translate RUN --input in --beam 0", "beam must be"),
        ("translate RUN --input in --output ./in", "--input and --output are both"),
        ("translate RUN --input in --align -", "--output and --align are both"),
        ("translate RUN --input in --output no/out", "folder that exists"),
        ("data --data in", "one column"),
        ("bench everything", "Choose from: all, attention"),
    ],
)
def test_a_mistake_ends_with_one_message_and_status_2(run, corpus, tmp_path, line, reason):
    write_lines(tmp_path / "in", LINES)
    assert reason in refusal(*({"RUN": run, "DATA": corpus}.get(x, x) for x in line.split()))
    assert (tmp_path / "in").read_text("utf-8").splitlines() == LINES


def test_dev_stdout_is_written_to_and_never_replaced(run, tmp_path):
    log = write_lines(tmp_path / "log.txt", ["earlier"])
    words = ["-m", "regard", "translate", run, "--align", "/dev/stdout"]
    with log.open("ab") as appended:
        subprocess.run([sys.executable, *words], input=b"The cat.", stdout=appended, check=True)
    earlier, text, links = log.read_text("utf-8").splitlines()
    assert (earlier, len(links.split())) == ("earlier", len(text.split()))


@pytest.mark.parametrize(("name", "ours"), [("GQA", "grouped-query"), ("gpt3", "gpt(preset=gpt3)")])
def test_a_common_name_leads_to_ours(name, ours):
    assert refusal("show", name).endswith(f"Did you mean {ours}?")


@pytest.mark.parametrize("words", [["compare", "-m"], ["train", "language", "-m"], ["show"]])
@pytest.mark.parametrize("name", ["distilgpt2", "t5-small"])
def test_a_published_model_without_its_owner_gets_the_form_of_its_name(words, name):
    assert "with its owner, as in distilbert/distilgpt2" in refusal(*words, name)
