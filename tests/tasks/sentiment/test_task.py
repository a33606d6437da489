import csv
import json
import re

import pytest
import torch

import regard
from regard import RegardError, RegardWarning
from regard.tasks.opening import open_model
from tests.published import BERT, SST2
from tests.workbench import refusal, succeeds, write_lines

QUICK = {"validations": 2, "progress": False, "precision": "float32"}
THINGS = ["soup", "fish", "bread", "wine", "salad", "cake"]
PLACES = ["here", "today", "at noon", "as ever", "once more"]
WORDS = {"good": "lovely", "bad": "awful", "mixed": "so so"}
ROWS = [
    (f"The {t} was {w} {p}", label) for t in THINGS for p in PLACES for label, w in WORDS.items()
]


def write(path, rows, **renamed):
    lines = [f"{text},{renamed.get(label, label)}" for text, label in rows]
    return write_lines(path, ["text,label", *lines])


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write(tmp_path_factory.mktemp("reviews") / "reviews.csv", ROWS)


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    out, model = tmp_path_factory.mktemp("run"), "encoder(layers=1, dim=16)"
    return regard.train("sentiment", model, data=data, out=out, steps=30, lr=0.01, **QUICK)


def test_a_run_learns_three_labels_and_predicts_a_row_for_each_row(trained, tmp_path):
    (run,) = trained["runs"]
    assert (run["metrics"]["accuracy"], run["overlap"]) == (1, 0)
    assert [(c["label"], c["count"]) for c in run["by_class"]] == [(k, 6) for k in sorted(WORDS)]
    source = write_lines(
        tmp_path / "new.csv", ["id,text", "1,THE WINE WAS AWFUL", "2,", "3,lovely"]
    )
    printed = succeeds("predict", trained.folder, "--input", source).out
    assert [row[1] for row in csv.reader(printed.splitlines(), delimiter="\t")] == [
        "bad",
        "",
        "good",
    ]


def test_evaluate_counts_the_texts_that_training_met(trained, data, tmp_path):
    found = json.loads(succeeds("evaluate", trained.folder, "--data", data, "--json").out)
    assert (found["examples"], found["overlap"]) == (90, trained["data"]["train"])
    other = write(tmp_path / "other.csv", ROWS, mixed="neutral")
    assert "bad, good, neutral" in refusal("evaluate", trained.folder, "--data", other)


def test_the_vocabulary_comes_from_the_training_part_alone(data, tmp_path):
    test = write(tmp_path / "test.csv", [("zzzz zzzz zzzz", "good"), ("zzzz zzzz", "new")])
    with pytest.warns(RegardWarning, match="labels that training lacks: new"):
        outcome = regard.train(
            "sentiment", "bag-of-words", data=data, test=test, out=tmp_path / "o", steps=2, **QUICK
        )
    assert len(regard.load(outcome.folder).tokenize("zzzz").tokens) == 5


def test_data_shows_the_columns_and_the_labels(data):
    assert re.search(r"bad \(30\), good \(30\)", succeeds("data", "sentiment", "--data", data).out)
    dumped = succeeds("data", "sentiment", "--data", data, "--dump").out.splitlines()
    assert [tuple(json.loads(line).values()) for line in dumped] == ROWS


def test_one_label_is_nothing_to_learn(tmp_path):
    with pytest.raises(RegardError, match="nothing to learn"):
        regard.train("sentiment", data=write(tmp_path / "a.csv", ROWS[::3]), out=tmp_path / "o")


def test_a_published_classifier_is_scored_on_numbered_labels(hub, tmp_path):
    rows = [row for row in ROWS[:18] if row[1] != "mixed"][:-1]
    numbered = write(tmp_path / "a.csv", rows, bad="0", good="1")
    scored = succeeds("evaluate", hub / SST2, "--data", numbered, "--json")
    found = regard.load(hub / SST2).predict([text for text, _ in rows])
    p = torch.tensor([f.probabilities[label] for f, (_, label) in zip(found, rows, strict=True)])
    assert json.loads(scored.out)["metrics"]["loss"] == pytest.approx(
        -p.log().mean().item(), abs=1e-4
    )
    assert "0 as bad, 1 as good" in scored.err
    assert "gives no labels" in refusal("evaluate", hub / BERT, "--data", numbered)


@pytest.mark.parametrize(("name", "kept"), [(BERT, 3), (SST2, 3), (SST2, 2)])
def test_fine_tuning_keeps_the_body_and_a_head_that_fits(hub, tmp_path, name, kept):
    labels = sorted(WORDS)[:kept]
    data = write(tmp_path / "a.csv", [row for row in ROWS if row[1] in labels])
    out = regard.train(from_=hub / name, data=data, out=tmp_path / "o", steps=2, **QUICK).folder
    assert list(regard.load(out).predict(["cat"])[0].probabilities) == labels
    before, after = open_model(hub / name).weights, open_model(out).weights
    for weight in ["table", "classify.2.weight"][: 1 + (kept == 2)]:
        assert 0 < (before[weight] - after[weight]).abs().max() < 1e-3
