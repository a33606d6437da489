import pytest
import torch

import regard
from regard import RegardError
from regard.tasks.opening import names_run, open_model, open_models
from tests.harness import equal
from tests.published import BERT, GPT2, LLAMA, T5


def test_mechanisms_of_one_model_share_its_weights_and_give_other_results(hub):
    full, window = open_models([str(hub / LLAMA), f"{hub / LLAMA}:sliding-window(2)"])
    first, second = full.network(), window.network()
    for a, b in zip(first.parameters(), second.parameters(), strict=True):
        assert a.data_ptr() == b.data_ptr()
    tokens = torch.randint(3, 300, (1, 6))
    equal(first(tokens)[:, :2], second(tokens)[:, :2])
    assert not torch.allclose(first(tokens)[:, 2:], second(tokens)[:, 2:], atol=1e-3)


@pytest.mark.parametrize("spec", [None, "streaming-llm(4)", "h2o(4)", "quantized-kv", "paged"])
def test_a_large_model_that_is_built_without_first_weights_is_the_same(hub, monkeypatch, spec):
    small = regard.load(hub / LLAMA, spec).generate(["The cat"], 6, seed=0)
    monkeypatch.setattr("regard.tasks.stored._LARGE", 0)
    assert regard.load(hub / LLAMA, spec).generate(["The cat"], 6, seed=0) == small


def test_a_run_takes_another_mechanism_too(language_run):
    full, window = regard.load(language_run), regard.load(language_run, "sliding-window(2)")
    equal(window("abcdef")[:2], full("abcdef")[:2])
    assert not torch.allclose(window("abcdef")[2:], full("abcdef")[2:], atol=1e-3)
    with pytest.raises(RegardError, match="cannot run on this model's weights"):
        regard.load(language_run, "grouped-query(1)")


def test_a_run_is_told_from_an_architecture(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("mine", "gru", "linear"):
        (tmp_path / name).mkdir()
    runs = [T5, f"{T5}:h2o(4)", "mine", "mine:paged", "./gru", tmp_path]
    others = ["gru", "gru:bahdanau", "linear", "gtp:rope", "", 3, "rope + " * 99 + "alibi"]
    assert [name for name in runs + others if names_run(name)] == runs


def test_a_missing_folder_is_not_looked_for_on_the_hub(tmp_path, monkeypatch):
    monkeypatch.setattr("regard.tasks.stored.read_published", None)
    for run in (tmp_path / "absent", str(tmp_path / "absent")):
        with pytest.raises(RegardError, match="not a run folder"):
            open_model(run)


@pytest.mark.parametrize("name", [T5, GPT2, LLAMA, BERT])
def test_each_token_that_is_fed_has_its_place_in_the_text(hub, name):
    model = regard.load(hub / name)
    fed = model.tokenize("The cat sat on the tapis.")
    assert len(fed.offsets) == len(fed.tokens)
    assert "The cat sat on the tapis." in fed.text
    for token, (first, last) in zip(fed.tokens, fed.offsets, strict=True):
        assert 0 <= first <= last <= len(fed.text)
        if token not in model.vocabulary.special:
            spelt = model.vocabulary.spellings[token].decode().removeprefix("##")
            assert spelt.strip().lower() in fed.text[first:last].lower()
    if name != T5:
        assert len(model("The cat sat on the tapis.")) == len(fed.tokens)
