from unittest.mock import Mock

import pytest
import torch

from regard import RegardError
from regard.models.names import count_parameters, resolve
from regard.tasks.room import check_room
from regard.training import folder, tensor_files
from tests.workbench import GPT, refusal, train_language


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["train", "-m", "transformer(dim=1000000)"], "GB to train, and this machine has"),
        (["train", "-m", f"gru(dim={2**24})"], "GB to train"),
        (["train", "-m", f"transformer(layers={10**7})"], "1,024"),
        (["train", "-m", "transformer(decoder_layers=1025)"], "decoder_layers"),
        (["compare", "-m", "gru", "-m", "lstm(dim=1000000)"], "Lower its dim or layers"),
        (["compare", "-m", f"gru(dim={2**24})", "--match-parameters"], "GB to train"),
    ],
)
def test_a_model_that_cannot_fit_is_refused_before_it_takes_a_folder(
    corpus, tmp_path, words, reason
):
    assert reason in refusal(*words, "--data", corpus, "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_the_limit_is_what_training_holds_as_it_writes_a_checkpoint(text, tmp_path, monkeypatch):
    run = train_language(text, tmp_path)
    stored = tensor_files.read(tmp_path / folder.CHECKPOINT)[0].values()
    size = run["runs"][0]["parameters"]
    held = 2 * sum(x.nbytes for x in stored) + 4 * size  # With its copy, and the gradients.
    architecture, vocabulary = resolve(GPT, task="language"), run["data"]["vocabulary"]
    assert count_parameters(architecture, vocabulary) == size
    monkeypatch.setattr("regard.tasks.room.memory_of", lambda device: held)
    check_room("gpt", architecture, vocabulary)
    monkeypatch.setattr("regard.tasks.room.memory_of", lambda device: 0.8 * held)
    with pytest.raises(RegardError, match=f"{size:,} parameters"):
        check_room("gpt", architecture, vocabulary)


def test_memory_that_runs_out_in_a_step_is_named(text, tmp_path, monkeypatch):
    step = Mock(side_effect=lambda: torch.empty(2**60, dtype=torch.uint8))
    monkeypatch.setattr("regard.training.trainer.Trainer.step", step)
    with pytest.raises(RegardError, match=r"ran out of memory.*--accumulate"):
        train_language(text, tmp_path)
