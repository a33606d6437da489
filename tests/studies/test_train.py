import os

import numpy as np
import pytest

import regard
from regard import RegardError, RegardWarning
from regard.data.corpus import Pair
from regard.training import files, folder
from regard.training.checkpoint import read_weights
from tests.workbench import GRU, TRANSFORMER, contents, train, train_language, write_pairs

pytestmark = pytest.mark.filterwarnings("ignore:.*length cap")


@pytest.mark.pitfall("K3")
@pytest.mark.parametrize(
    "settings",
    [{"split": "200,0,10"}, {"steps": 5, "validations": 1}, {"steps": 5, "validations": 100}],
)
def test_a_run_with_little_or_no_validation_still_translates(corpus, tmp_path, settings):
    train(corpus, tmp_path, **settings)
    assert read_weights(tmp_path).file.name == folder.WEIGHTS
    assert regard.load(tmp_path).translate(["The cat sleeps."])[0]


def test_what_is_returned_is_what_is_stored(corpus, tmp_path):
    outcome = train(corpus, tmp_path)
    assert outcome == files.read_json(tmp_path / folder.RESULTS)
    assert {path.suffix for path in contents(tmp_path)} == {
        ".json",
        ".jsonl",
        ".safetensors",
        ".txt",
    }


def test_the_default_folder_follows_the_settings_and_a_repeat_changes_nothing(
    corpus, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    first, other = train(corpus, None), train(corpus, None, seed=1)
    before = contents(tmp_path)
    assert first.folder.parent.name == "runs"
    assert train(corpus, None).folder == first.folder != other.folder
    assert train(corpus, None, GRU.replace("=", " = ")).folder == first.folder
    assert contents(tmp_path) == before
    assert first["runs"][0]["curve"][0]["train_loss"] != other["runs"][0]["curve"][0]["train_loss"]


@pytest.mark.parametrize(
    "changes", [{"model": "lstm(dim=16)"}, {"seed": 1}, {"lr": 0.5}, {"split": "100,5,5"}], ids=str
)
def test_a_different_run_never_overwrites_the_folder(corpus, tmp_path, changes):
    train(corpus, tmp_path)
    before = contents(tmp_path)
    with pytest.raises(RegardError, match="holds different work"):
        train(corpus, tmp_path, **changes)
    assert contents(tmp_path) == before


def test_another_beam_scores_again_without_training(corpus, tmp_path):
    first = train(corpus, tmp_path)["runs"][0]
    with pytest.warns(RegardWarning, match="a beam of 1.*replaced by those of --beam 2"):
        second = train(corpus, tmp_path, beam=2)["runs"][0]
    assert (second["beam"], second["curve"]) == (2, first["curve"])


@pytest.mark.pitfall("K4")
def test_a_damaged_checkpoint_is_refused_and_not_trained_over(corpus, tmp_path):
    train(corpus, tmp_path)
    (tmp_path / folder.WEIGHTS).unlink()
    os.truncate(tmp_path / folder.CHECKPOINT, 5000)
    with pytest.raises(RegardError, match=r"checkpoint\.safetensors is damaged"):
        train(corpus, tmp_path)


def test_numpy_numbers_serve_as_settings(corpus, tmp_path):
    run = train(corpus, tmp_path, steps=np.int64(3), seed=np.int64(1), lr=np.float32(0.01))
    assert (run["runs"][0]["steps"], run["runs"][0]["seed"]) == (3, 1)


def test_two_pairs_are_enough(tmp_path):
    data = write_pairs(tmp_path / "p.tsv", [Pair("a cat", "un chat"), Pair("a dog", "un chien")])
    assert train(data, tmp_path / "run")["runs"][0]["sentences"] == 1


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        ("transformer(dim=16):learned(8)", r"positions=\d+"),
        ("gru(dim=16):location-based(8)", r"positions=\d+"),
        ("transformer(dim=16):rope(channels=64)", "cannot rotate"),
        ("transformer(dim=16):unprojected(heads=3)", "heads"),
    ],
)
def test_a_model_that_cannot_run_is_refused_before_it_takes_a_folder(
    corpus, tmp_path, model, reason
):
    with pytest.raises(RegardError, match=reason):
        train(corpus, tmp_path / "run", model)
    assert not (tmp_path / "run").exists()


def test_a_window_that_covers_every_sentence_gets_a_notice(corpus, tmp_path):
    with pytest.warns(RegardWarning, match="covers every training sentence"):
        train(corpus, tmp_path, "transformer(layers=1, dim=16):sliding-window(200)")


def test_python_prints_nothing_when_asked_not_to(corpus, tmp_path, capsys):
    train(corpus, tmp_path, GRU)
    assert capsys.readouterr() == ("", "")


def test_a_run_saves_the_ranks_that_followed_from_its_width(corpus, tmp_path):
    results = train(corpus, tmp_path, f"{TRANSFORMER}:latent")
    assert results["runs"][0]["resolved"].count("latent(rank=4, rotary=4, position=rope(") == 2
    assert regard.load(tmp_path).translate(["The cat sleeps."], beam=1)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"vocabulary": 10**11}, "vocabulary must be 1,000,000 or less"),
        ({"batch_size": 10**9}, "batch_size must be 20,000,000 or less"),
        ({"batch_size": 10**7}, "may hold 20,000,000 tokens.*sequences of 16"),
    ],
)
def test_a_size_past_its_limit_is_refused_before_any_training(text, tmp_path, settings, words):
    with pytest.raises(RegardError, match=words):
        train_language(text, tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()
