import json
import math
from unittest import mock
from xml.etree import ElementTree

import pytest
import torch

import regard
from regard import RegardError, RegardWarning
from regard.data.vocabulary import END
from regard.report.comparison.page import render
from regard.tasks.language.objective import LanguageObjective
from regard.training import files, folder, tensor_files
from regard.training.checkpoint import read_weights
from regard.training.trainer import Trainer
from tests.harness import equal
from tests.workbench import GPT, refusal, succeeds, train_language

MODELS = [f"{GPT}:learned", "lstm(layers=1, dim=16)", "conv(layers=1, dim=16)"]
QUICK = {"steps": 6, "batch_size": 4, "validations": 2, "progress": False}


@pytest.fixture(scope="module")
def comparison(text, tmp_path_factory):
    out = tmp_path_factory.mktemp("comparison")
    return regard.compare("language", MODELS, data=text, out=out, seeds=2, **QUICK)


@pytest.mark.pitfall("E2")
def test_every_token_is_scored_once_at_any_batch_size(language_run, tmp_path):
    text = "Le chat dort. " * 10 + "Le café 漢 est froid."
    (tmp_path / "t").write_text(text, "utf-8")
    model = regard.load(language_run)
    tokens = torch.tensor([END, *model.vocabulary.encode([text])[0]])
    windows = tokens[:-1].split(16)
    logits = torch.cat([model.network.logits(model.network(x[None]))[0] for x in windows])
    nats = torch.nn.functional.cross_entropy(logits, tokens[1:], reduction="sum").item()
    count = len(text) + 2  # An unknown character takes a token for each byte.
    expected = {
        "loss": nats / count,
        "perplexity": math.exp(nats / count),
        "bits_per_character": nats / math.log(2) / len(text),
        "bits_per_byte": nats / math.log(2) / len(text.encode()),
    }
    for batch_size in (1, 4):
        found = regard.evaluate(language_run, tmp_path / "t", batch_size=batch_size)
        assert (found["tokens"], found["metrics"]) == (count, pytest.approx(expected, rel=1e-5))


@pytest.mark.pitfall("E3")
def test_the_test_part_is_the_end_of_the_text_and_teaches_nothing(text, tmp_path):
    whole = text.read_text("utf-8")
    tail = "\n" + max(whole.split("\n"), key=len) + "\n漢字" + "z" * 40
    for name, content in (("all", whole + tail), ("tail", tail)):
        (tmp_path / name).write_text(content, "utf-8")
    outcome = train_language(tmp_path / "all", tmp_path / "run", split=[len(whole), 0, len(tail)])
    (stored,), found = outcome["runs"], regard.evaluate(outcome.folder, tmp_path / "tail")
    assert found == {key: stored[key] for key in found}
    assert (found["overlap"], found["lines"]) == (1, 2)
    assert len(regard.load(outcome.folder).vocabulary.encode(["漢"])[0]) == 3


@pytest.mark.pitfall("K1")
@pytest.mark.parametrize("model", ["gpt(layers=1, dim=16, dropout=0.2)", "gru(dim=8, dropout=0.2)"])
def test_an_interrupted_run_resumes_bit_for_bit(text, tmp_path, model):
    settings = {"steps": 20, "validations": 3, "context": 16, "documents": "paragraphs"}
    draw = LanguageObjective.batch

    def interrupted(objective, step, seed):
        if step == 9:
            raise KeyboardInterrupt
        return draw(objective, step, seed)

    with (
        mock.patch.object(LanguageObjective, "batch", interrupted),
        pytest.raises(KeyboardInterrupt),
    ):
        train_language(text, tmp_path / "cut", model, **settings)
    assert read_weights(tmp_path / "cut").tally.step == 7
    places = [train_language(text, tmp_path / n, model, **settings).folder for n in ("cut", "all")]
    equal(*(tensor_files.read(place / folder.CHECKPOINT)[0] for place in places), 0)
    equal(*(read_weights(place).weights for place in places), 0)


def test_training_learns_more_than_the_frequencies_of_characters(language_run, text):
    counts = torch.tensor(list(map(ord, text.read_text("utf-8")))).unique(return_counts=True)[1]
    entropy = torch.distributions.Categorical(counts / counts.sum()).entropy()
    assert files.read_json(language_run / folder.RESULTS)["runs"][0]["metrics"]["loss"] < entropy


def test_a_comparison_ranks_by_the_lower_loss_at_one_context(comparison):
    assert comparison == files.read_json(comparison.folder / folder.RESULTS)
    assert {run["context"] for run in comparison["runs"]} == {16}
    losses = {model["model"]: model["loss"] for model in comparison["models"]}
    assert len(comparison["differences"]) == 3
    for d in comparison["differences"]:
        assert d["loss"] == pytest.approx(losses[d["ahead"]] - losses[d["behind"]])
        assert d["low"] <= d["loss"] < 0
    caches = [run["cost"]["cache_bytes"] // 4 for run in comparison["runs"][::2]]
    assert caches == [2 * 16 * 16, 2 * 16, 3 * 16]


def test_the_charts_say_where_a_table_and_a_convolution_end(comparison):
    def words(name):
        return " ".join(ElementTree.parse(comparison.folder / name).getroot().itertext())

    assert "table ends" in words("position.svg")
    assert "none past 4" in words("influence.svg")
    assert "Generation" in words("cost.svg")
    assert "nats per token" in words("learning.svg")
    assert "has the lowest loss" in (comparison.folder / folder.REPORT).read_text("utf-8")


def test_generated_text_stays_text_in_the_page(comparison):
    results = json.loads(json.dumps(comparison))
    results["samples"][0]["outputs"][0]["text"] = "<script>a\n&b"
    assert "&lt;script&gt;a<br>&amp;b" in render(results)["report.html"]


def test_a_repeated_comparison_trains_nothing_and_prints_its_tables(comparison, text, tmp_path):
    (tmp_path / "c.toml").write_text(f"validations = 2\nmodels = {MODELS}")
    flags = "--steps", 6, "--batch-size", 4, "--seeds", 2, "--config", tmp_path / "c.toml"
    with mock.patch.object(Trainer, "run", side_effect=AssertionError):
        done = succeeds("compare", "language", "--data", text, "--out", comparison.folder, *flags)
    assert files.read_json(comparison.folder / folder.RESULTS) == comparison
    assert all(words in done.out for words in ("Bits/char", "table ends", "Paired bootstrap"))


def test_the_generated_corpus_is_labelled_and_unequal_contexts_get_a_notice(tmp_path, monkeypatch):
    monkeypatch.setattr("regard.data.documents._GENERATED_PAIRS", 200)
    models = [f"{GPT}:sliding-window(16)", "gru(dim=8, context=8)"]
    with pytest.warns(RegardWarning):
        outcome = regard.compare("language", models, out=tmp_path, **QUICK)
    assert outcome["data"]["generated"]
    idle, unequal = outcome["notices"]
    assert "covers the whole context" in idle
    assert "contexts differ (8, 16 tokens)" in unequal


def test_generate_prints_the_prompt_and_what_python_adds_to_it(language_run):
    flags = "--max-tokens", 40, "--temperature", 0.8, "--top-k", 9, "--top-p", 0.9, "--seed", 4
    settings = {"temperature": 0.8, "top_k": 9, "top_p": 0.9, "seed": 4}
    (added,) = regard.load(language_run).generate(["Le é漢"], 40, **settings)
    assert len(added) == 40
    assert succeeds("generate", language_run, "Le é漢", *flags).out == f"Le é漢{added}\n"


def test_data_tells_what_was_read_and_dumps_it(text):
    assert "1 document," in succeeds("data", "language", "--data", text).out
    dumped = succeeds("data", "language", "--data", text, "--documents", "lines", "--dump").out
    lines = [line for line in text.read_text("utf-8").split("\n") if line]
    assert [json.loads(row)["text"] for row in dumped.splitlines()] == lines


def test_a_learned_table_may_be_as_short_as_the_context_that_is_given(text, tmp_path):
    (run,) = train_language(text, tmp_path, "gpt(layers=1, dim=8):learned(8)", context=8)["runs"]
    assert run["limit"] == run["context"] == 8


def test_a_size_of_vocabulary_asks_for_subwords(text, tmp_path):
    data = train_language(text, tmp_path, vocabulary=300)["data"]
    assert (data["tokens"], data["vocabulary"]) == ("subwords", 300)
    with pytest.raises(RegardError, match="characters need no size"):
        train_language(text, tmp_path, vocabulary=300, tokens="characters")


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("train language --data TEXT -m transformer", "for the translation task"),
        ("train translation -m gpt", "for the language task"),
        ("train language --data TEXT --columns text", "is plain text"),
        ("train --context 8", "setting of the language task"),
        ("train language --data TEXT --context 8 -m gpt(context=9)", "context of 9"),
        ("train language --data TEXT --tokens words", "characters or subwords"),
        ("train language --data TEXT --split 1,0,0", "nothing to test on"),
        ("train language --data TEXT -m gpt(preset=gpt3)", "GB to train"),
        ("train language --data TEXT -m gpt(dim=8,context=8):prefix-lm", "nothing to predict"),
        ("train language --data BLANK", "holds no text"),
        ("evaluate RUN --data TEXT --beam 2", "setting of the translation task"),
        ("evaluate RUN --data TEXT --batch-size 0", "batch_size must be"),
        ("translate RUN --input TEXT", "holds a language model"),
        ("generate RUN a --temperature -1", "temperature must be"),
        ("generate RUN a --top-p 0", "top_p must be"),
        ("generate . a", "not a run folder"),
    ],
)
def test_a_mistake_ends_with_one_message(language_run, text, tmp_path, monkeypatch, line, reason):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "BLANK").write_text(" \n")
    assert reason in refusal(*({"RUN": language_run, "TEXT": text}.get(x, x) for x in line.split()))
    assert not (tmp_path / "runs").exists()
