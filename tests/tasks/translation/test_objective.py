import pytest
import torch
from torch.nn.functional import cross_entropy

import regard
from regard.data.vocabulary import END, START
from regard.tasks.translation.objective import TranslationObjective, collate
from regard.training.trainer import validate
from tests.harness import equal
from tests.workbench import BYTES, network_of, sentences


def example(source, target):
    return sentences(source)[0][0].tolist(), sentences(target)[0][0].tolist()


def test_each_token_and_the_end_are_predicted_from_those_before():
    network, examples = network_of("transformer"), [([5, 6], [7, 8])]
    loss = TranslationObjective(examples, [], 9, 0, 0.2, BYTES).loss(
        network, collate(examples, BYTES)
    )
    source, target = torch.tensor([[5, 6, END]]), torch.tensor([[START, 7, 8, END]])
    logits = network.logits(network(source, source > 0, target[:, :3]))[0]
    equal(loss.objective / loss.count, cross_entropy(logits, target[0, 1:], label_smoothing=0.2))


@pytest.mark.parametrize("model", ["gru:coverage({})", "transformer(cross=coverage({}))"])
def test_a_mechanisms_own_loss_is_minimised_but_is_no_part_of_the_likelihood(model):
    network, free = (network_of(model.format(weight)) for weight in (1, 0))
    free.load_state_dict(network.state_dict())
    batch = collate(examples := [example(4, 2), example(3, 5)], BYTES)
    objective = TranslationObjective(examples, [], 9, 0, 0.1, BYTES)
    with regard.extra_losses() as extra:
        network(batch.source, batch.source > 0, batch.target[:, :-1])
    own = extra.total()[0, :3].sum() + extra.total()[1].sum()
    found, without = objective.loss(network, batch), objective.loss(free, batch)
    assert own > 1
    equal([found.objective, found.plain], [without.objective + own, without.plain])
    gradient = torch.autograd.grad(found.objective - own, network.table)
    equal(gradient, torch.autograd.grad(without.objective, free.table))


@pytest.mark.pitfall("K6")
@pytest.mark.parametrize("name", ["gru", "lstm:bahdanau", "transformer", "gru:coverage + pointer"])
def test_batches_of_2_and_50_tokens_add_up_to_one_of_52(name):
    network, examples = network_of(name), [example(9, 1), example(3, 49)]
    objective, weights = (
        TranslationObjective(examples, [], 9, 0, 0.1, BYTES),
        list(network.parameters()),
    )
    short, long, both = (
        objective.loss(network, collate(part, BYTES))
        for part in (examples[:1], examples[1:], examples)
    )
    assert (short.count, long.count, both.count) == (2, 50, 52)
    added = short.objective + long.objective
    equal(*(torch.autograd.grad(total / 52, weights) for total in (added, both.objective)))


@pytest.mark.pitfall("E2")
def test_validation_scores_every_example_whatever_the_batch_size():
    network, examples = network_of("transformer"), [example(7, 1 + n % 7) for n in range(10)]
    by_one, by_four = (TranslationObjective(examples, examples, n, 0, 0.1, BYTES) for n in (1, 32))
    assert [len(batch.source) for batch in by_four.validation()] == [4, 4, 2]
    counted = sum(by_four.loss(network, batch).count for batch in by_four.validation())
    assert counted == sum(len(target) + 1 for _, target in examples)
    assert validate(network, by_four) == pytest.approx(validate(network, by_one), rel=1e-5)
