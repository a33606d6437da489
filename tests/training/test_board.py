import sys
from unittest.mock import patch

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import regard
from regard.training import folder
from regard.training.checkpoint import Checkpoint
from tests.workbench import QUICK_RECALL, RECALL_MODELS, refusal, train_language

QUICK = {"steps": 6, "validations": 3}


def scalars(place):
    """As TensorBoard reads them, with nothing purged."""
    events = EventAccumulator(str(place), purge_orphaned_data=False).Reload()
    return {t: [(e.step, e.value) for e in events.Scalars(t)] for t in events.Tags()["scalars"]}


@pytest.fixture(scope="module")
def logged(text, tmp_path_factory):
    return train_language(text, tmp_path_factory.mktemp("logged"), tensorboard=True, **QUICK)


def test_each_step_and_each_validation_is_logged(logged):
    found, curve = scalars(logged.folder / folder.BOARD), logged["runs"][0]["curve"]
    for tag in ("step/loss", "step/learning_rate", "step/gradient_norm"):
        assert [step for step, value in found[tag] if value > 0] == [1, 2, 3, 4, 5, 6]
    for part in ("train", "valid"):
        assert found[f"loss/{part}"] == [
            (p["step"], pytest.approx(p[f"{part}_loss"])) for p in curve
        ]
    assert sum(loss for _, loss in found["step/loss"][:2]) / 2 == pytest.approx(
        curve[0]["train_loss"]
    )


def test_a_run_that_died_past_its_checkpoint_logs_no_step_twice(logged, text, tmp_path):
    save = Checkpoint.save

    def die_at_the_second(checkpoint, path):
        if checkpoint.tally.step == 4:
            raise KeyboardInterrupt
        save(checkpoint, path)

    with patch.object(Checkpoint, "save", die_at_the_second), pytest.raises(KeyboardInterrupt):
        train_language(text, tmp_path, tensorboard=True, **QUICK)
    assert len(scalars(tmp_path / folder.BOARD)["step/loss"]) == 4
    train_language(text, tmp_path, tensorboard=True, **QUICK)
    assert scalars(tmp_path / folder.BOARD) == scalars(logged.folder / folder.BOARD)


def test_it_is_the_same_run_without_and_a_repeat_adds_the_curves(logged, text, tmp_path):
    first = train_language(text, tmp_path, **QUICK)
    assert not (tmp_path / folder.BOARD).exists()
    assert folder.read_settings(tmp_path) == folder.read_settings(logged.folder)
    assert train_language(text, tmp_path, tensorboard=True, **QUICK) == first
    found, expected = (scalars(run / folder.BOARD) for run in (tmp_path, logged.folder))
    assert found == {tag: expected[tag] for tag in ("loss/train", "loss/valid")}


@pytest.mark.usefixtures("few_queries")
def test_a_comparison_logs_each_run_and_each_rate_of_its_sweep(tmp_path, monkeypatch):
    monkeypatch.setattr("regard.report.comparison.page.render", lambda results: {})
    settings = QUICK_RECALL | {"rates": [0.001, 0.02], "trial": 0.5, "progress": False}
    outcome = regard.compare(
        "recall", RECALL_MODELS[:2], out=tmp_path, tensorboard=True, **settings
    )
    for run in outcome["runs"]:
        places = (tmp_path / run["folder"] / folder.BOARD).iterdir()
        steps = {place.name: len(scalars(place)["step/loss"]) for place in places}
        assert steps == {"lr-0.001": 2, "lr-0.02": 2} | {f"lr-{run['lr']}": 4}


def test_without_the_package_it_is_refused_before_any_work(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    assert "pip install tensorboard" in refusal("train", "--data", "absent", "--tensorboard")
