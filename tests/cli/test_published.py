import csv
import json

import pytest

import regard
from tests.published import BERT, GPT2, LLAMA, SST2, T5
from tests.workbench import refusal, succeeds, write_lines

LINES = ["=1+1", "+x", "-0.5", "@x", "\t=x", "", 'a "cat", sat']


@pytest.mark.pitfall("E5", "T1")
def test_predict_gives_a_row_for_each_line_in_which_text_stays_text(hub, tmp_path):
    source = write_lines(tmp_path / "in.txt", LINES)
    succeeds("predict", hub / SST2, "--input", source, "--output", tmp_path / "out.csv")
    header, *rows = csv.reader((tmp_path / "out.csv").read_text("utf-8").splitlines())
    assert header == ["text", "label", "bad", "good"]
    assert [row[0] for row in rows] == [f"'{line.strip()}" for line in LINES[:5]] + LINES[5:]
    assert rows[5] == [""] * 4
    assert float(rows[0][2]) + float(rows[0][3]) == pytest.approx(1, abs=1e-3)
    printed = succeeds("predict", hub / SST2, "--input", source).out
    assert list(csv.reader(printed.splitlines(), delimiter="\t")) == rows


def test_predict_writes_json_lines_with_the_text_as_it_was(hub, tmp_path):
    source, out = write_lines(tmp_path / "in.txt", ["=\u2028[MASK] [MASK]"]), tmp_path / "out.jsonl"
    succeeds("predict", hub / BERT, "--input", source, "--output", out, "--top-k", 2)
    (row,) = map(json.loads, out.read_text("utf-8").splitlines())
    assert row["text"] == "=\u2028[MASK] [MASK]"
    assert [len(words) for words in row["words"]] == [2, 2]


def test_generate_prints_a_prompt_that_it_continues_and_not_one_that_it_answers(hub):
    model, flags = regard.load(hub / LLAMA), ("--max-tokens", 5, "--temperature", 0)
    (answer,) = model.generate(["The cat"], 5, temperature=0, system="Be brief")
    (more,) = model.generate(["The cat"], 5, temperature=0, chat=False)
    command = "generate", hub / LLAMA, "The cat", *flags
    assert succeeds(*command, "--system", "Be brief").out == f"{answer}\n"
    assert succeeds(*command, "--no-chat").out == f"The cat{more}\n"


@pytest.mark.parametrize("name", [T5, GPT2, LLAMA, BERT, SST2])
def test_show_counts_a_published_model_with_another_mechanism(hub, name):
    shown = succeeds("show", hub / name, "--attention", "sliding-window(4)", "--json").out
    facts = json.loads(shown)
    assert facts["parameters"] == sum(x.numel() for x in regard.load(hub / name).parameters())
    assert "sliding-window" in facts["sites"][0]["spec"]


@pytest.mark.parametrize(
    ("verb", "name", "advice"),
    [
        ("translate", GPT2, "regard generate"),
        ("generate", BERT, "regard predict"),
        ("predict", T5, "regard translate"),
    ],
)
def test_a_command_that_a_model_cannot_serve_names_one_that_it_can(hub, verb, name, advice):
    assert advice in refusal(verb, hub / name)
