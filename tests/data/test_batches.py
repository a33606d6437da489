import numpy as np
import pytest

from regard.data.batches import Batches, padded
from regard.data.vocabulary import PAD

LENGTHS = np.random.default_rng(0).integers(1, 40, (300, 2))


def steps(batches, numbers, seed=0, easy_steps=0):
    return [batches.at(step, seed, easy_steps).tolist() for step in numbers]


@pytest.mark.parametrize("size", [1, 30, 200, 10**6])
@pytest.mark.parametrize("easy_steps", [0, 7])
def test_each_epoch_has_every_example_once(size, easy_steps):
    batches = Batches(LENGTHS, size)
    for first in (easy_steps, easy_steps + len(batches)):
        epoch = steps(batches, range(first, first + len(batches)), easy_steps=easy_steps)
        assert sorted(index for batch in epoch for index in batch) == list(range(300))


@pytest.mark.parametrize("size", [30, 200])
def test_only_a_lone_example_exceeds_the_budget_with_its_padding(size):
    batches = Batches(LENGTHS, size)
    for batch in steps(batches, range(2 * len(batches)), easy_steps=5):
        assert len(batch) == 1 or len(batch) * LENGTHS[batch].max() <= size


def test_batches_are_mostly_full():
    assert len(Batches(LENGTHS, 400)) * 400 < 1.25 * LENGTHS.max(1).sum()


def test_the_order_depends_on_the_seed_and_on_nothing_else():
    used = Batches(LENGTHS, 200)
    other_seed, forwards = steps(used, range(99), 1, 9), steps(used, range(99), 0, 9)
    assert forwards == steps(Batches(LENGTHS, 200), reversed(range(99)), 0, 9)[::-1]
    assert forwards != other_seed


def test_epochs_differ():
    batches = Batches(LENGTHS, 200)
    both = steps(batches, range(2 * len(batches)))
    assert both[: len(batches)] != both[len(batches) :]


def test_easy_steps_start_with_short_examples():
    first = steps(Batches(LENGTHS, 200), range(10), easy_steps=100)
    assert max(LENGTHS[batch].max() for batch in first) < np.median(LENGTHS.max(1))


def test_rows_are_padded_on_the_right():
    tokens, mask = padded([[5], [6, PAD, 8]], PAD)
    assert tokens.tolist() == [[5, PAD, PAD], [6, PAD, 8]]
    assert mask.tolist() == [[True, False, False], [True] * 3]
