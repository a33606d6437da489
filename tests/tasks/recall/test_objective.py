import torch

from regard.data.recall import BLANK, RecallCorpus
from regard.tasks.recall.objective import RecallObjective
from tests.harness import equal
from tests.workbench import language_model


def shapes(objective, steps):
    return [(b.pairs, *b.tokens.shape) for b in (objective.batch(step, 0) for step in steps)]


def test_steps_take_the_numbers_of_pairs_in_turn_with_equal_tokens():
    objective = RecallObjective(RecallCorpus((2, 4, 32), None, 40), 48, easy_steps=0)
    assert shapes(objective, range(4)) == [(2, 8, 6), (4, 4, 12), (32, 1, 96), (2, 8, 6)]


def test_the_easy_steps_rise_from_two_pairs_and_keep_the_share_of_blanks():
    objective = RecallObjective(RecallCorpus((32,), 160, 40), 160, easy_steps=8)
    expected = [(n, 32 // n, 5 * n) for n in (2, 2, 2, 2, 2, 4, 8, 16, 32, 32)]
    assert shapes(objective, range(10)) == expected


def test_only_the_queries_have_a_loss():
    objective = RecallObjective(RecallCorpus((3,), 14, 7), 56, easy_steps=0)
    model, batch = language_model("gpt(tied=false)", vocabulary=15), objective.batch(0, 0)
    logits = model.logits(model(batch.tokens)).flatten(0, 1)
    expected = torch.nn.functional.cross_entropy(
        logits, batch.targets.flatten(), ignore_index=BLANK, reduction="sum"
    )
    loss = objective.loss(model, batch)
    assert loss.count == 4 * 3
    equal(loss.objective, expected, 1e-4)
