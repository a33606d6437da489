import pytest
import torch

from regard.models.architecture import Scale
from regard.models.names import resolve
from regard.tasks.options import Options
from regard.tasks.sentiment.task import Sentiment


def losses(name, monkeypatch, **settings):
    monkeypatch.setattr("regard.tasks.sentiment.parts._GENERATED", 60)
    task = Sentiment(Options(label_smoothing=0, **settings), [name])
    torch.manual_seed(0)
    settings = resolve(name, Scale(16, 1, 0.0, outputs=2), "sentiment")
    network = settings.build(len(task.dataset.vocabulary))
    network.table.data.normal_()
    objective = task.objective(network)
    batch = objective.batch(0, 0)
    return objective.loss(network.train(), batch), objective.loss(network.eval(), batch)


@pytest.mark.parametrize("name", ["encoder", "encoder(layers=0)", "conv", "gru"])
def test_training_minimises_a_harder_loss_and_reports_the_plain_one(name, monkeypatch):
    training, validation = losses(name, monkeypatch, adversarial=0.1)
    assert training.objective > 1.005 * training.plain
    torch.testing.assert_close(training.plain, validation.plain)
    torch.testing.assert_close(validation.objective, validation.plain)


@pytest.mark.parametrize(("name", "size"), [("encoder", 0), ("bag-of-words", 0.1)])
def test_without_a_move_or_vectors_the_loss_is_the_plain_one(name, size, monkeypatch):
    training, _ = losses(name, monkeypatch, adversarial=size)
    torch.testing.assert_close(training.objective, training.plain)
