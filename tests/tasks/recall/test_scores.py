import pytest
import torch

from regard.data.recall import BLANK, RecallCorpus
from regard.tasks.recall.scores import Scores, measure
from tests.harness import equal
from tests.workbench import language_model

CORPUS = RecallCorpus((2, 4), 16, 20)


@pytest.mark.parametrize("name", ["gpt", "gru", "gpt:h2o(4)"])
@torch.no_grad()
def test_each_query_is_scored_as_decoding_would_answer_it(name):
    model = language_model(name, vocabulary=CORPUS.vocabulary).eval()
    examples, past = CORPUS.training(4, 16 * 20, step=0, seed=0), model.new_past()
    steps = [model(token, past=past) for token in examples.tokens.split(1, dim=1)]
    logits, asked = model.logits(torch.cat(steps, dim=1)), examples.targets != BLANK
    # A random model is never right, so every other example takes its answers for the truth.
    examples.targets[::2] = (logits.argmax(2).clamp_min(BLANK + 1) * asked)[::2]
    nats = -logits.log_softmax(2).gather(2, examples.targets[..., None])[..., 0]
    right = logits.argmax(2) == examples.targets
    expected = torch.stack([right & asked, asked, nats * asked], dim=2).sum(1)
    assert 0 < expected[:, 0].sum() < asked.sum()
    equal(measure(model, examples, rows=7), expected.double(), 1e-4)


def test_every_number_of_pairs_weighs_the_same():
    few = torch.tensor([[2, 2, 0.5]] * 30).double()
    many = torch.tensor([[0, 4, 9.0], [2, 4, 3.0]] * 50).double()
    scores = Scores(CORPUS, [few, many])
    assert scores.metrics == {"accuracy": (1 + 0.25) / 2, "loss": (0.25 + 1.5) / 2}
    perfect, poor = scores.slices(scores.estimates[1:])["by_pairs"]
    assert perfect == {"pairs": 2, "length": 16, "queries": 60, "accuracy": 1, "low": 1, "high": 1}
    # An example, not a query, is resampled: the standard error is 0.25 / √100.
    assert (poor["low"], poor["high"]) == pytest.approx((0.25 - 0.049, 0.25 + 0.049), abs=0.007)
