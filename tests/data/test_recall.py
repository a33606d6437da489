import pytest
import torch

from regard import RegardError
from regard.data.recall import BLANK, HELD_OUT_QUERIES, RecallCorpus


def rows(examples):
    return {tuple(row) for row in examples.tokens.tolist()}


@pytest.mark.parametrize(("pairs", "length"), [(1, None), (5, None), (5, 40), (12, 37)])
def test_an_example_lists_its_pairs_and_then_asks_for_each_key_once(pairs, length):
    corpus = RecallCorpus((pairs,), length, 12)
    examples = corpus.training(pairs, 400, step=3, seed=1)
    assert examples.tokens.shape == (400 // (length or 3 * pairs), length or 3 * pairs)
    for tokens, targets in zip(examples.tokens.tolist(), examples.targets.tolist(), strict=True):
        listed = dict(zip(tokens[: 2 * pairs : 2], tokens[1 : 2 * pairs : 2], strict=True))
        assert len(listed) == len(set(listed.values())) == pairs
        assert set(listed) <= set(corpus.keys) and set(listed.values()) <= set(corpus.values)
        rest = tokens[2 * pairs :]
        assert sorted(token for token in rest if token != BLANK) == sorted(listed)
        assert targets == [BLANK] * 2 * pairs + [listed.get(token, BLANK) for token in rest]


def test_neither_a_key_nor_a_querys_place_gives_its_answer_away():
    examples = RecallCorpus((4,), None, 8).training(4, 12 * 4000, step=0, seed=0)
    queries, answers = examples.tokens[:, 8:], examples.targets[:, 8:]
    of_one_key = answers[queries == 1].bincount()[9:]
    assert (of_one_key / of_one_key.sum() - 1 / 8).abs().max() < 0.03
    asks_for_the_first = (queries == examples.tokens[:, :1]).float().mean(0)
    assert (asks_for_the_first - 1 / 4).abs().max() < 0.03


def test_a_batch_depends_on_its_seed_and_step_and_on_nothing_else():
    corpus = RecallCorpus((6,), None, 50)
    first = corpus.training(6, 180, step=1, seed=2)
    torch.manual_seed(5)
    assert torch.equal(first.tokens, corpus.training(6, 180, step=1, seed=2).tokens)
    for step, seed in [(2, 2), (1, 1), (2, 1)]:
        assert not rows(first) & rows(corpus.training(6, 180, step, seed))


def test_training_validation_and_test_examples_differ():
    corpus = RecallCorpus((6,), None, 50)
    (valid,), (test,) = corpus.held_out("valid"), corpus.held_out("test")
    batches = (corpus.training(6, 180, step, seed) for step in range(8) for seed in range(8))
    assert not rows(valid) & rows(test)
    assert not (rows(valid) | rows(test)) & set().union(*map(rows, batches))
    assert (test.targets != BLANK).sum() >= HELD_OUT_QUERIES["test"]


def test_the_test_examples_of_one_number_of_pairs_owe_nothing_to_the_others():
    alone, among = (RecallCorpus(pairs, None, 50).held_out("test") for pairs in [(8,), (2, 8)])
    assert torch.equal(alone[0].tokens, among[1].tokens)


def test_pairs_that_do_not_fit_are_refused():
    with pytest.raises(RegardError, match="take 24 tokens, and the length is 23"):
        RecallCorpus((2, 8), 23, 50)
    with pytest.raises(RegardError, match="keys = 8 or more"):
        RecallCorpus((2, 8), None, 7)
