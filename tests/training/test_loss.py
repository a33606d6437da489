import pytest
import torch
from torch.nn.functional import cross_entropy

from regard.training.loss import vocabulary_loss
from tests.harness import equal, with_gradients


@pytest.mark.parametrize("smoothing", [0.0, 0.1, 1.0])
@pytest.mark.parametrize(("count", "vocabulary"), [(1, 5), (37, 50), (301, 20_000)])
def test_it_equals_cross_entropy_with_gradients(count, vocabulary, smoothing):
    features, table = torch.randn(count, 8), torch.randn(vocabulary, 8)
    targets = torch.randint(vocabulary, (count,))
    found = with_gradients(
        lambda x, w: vocabulary_loss(x, w, targets, smoothing).objective / count, features, table
    )
    expected = with_gradients(
        lambda x, w: cross_entropy(x @ w.T, targets, label_smoothing=smoothing), features, table
    )
    equal(found, expected, 1e-5)
    with torch.no_grad():
        loss = vocabulary_loss(features, table, targets, smoothing)
    equal(loss.plain / loss.count, cross_entropy(features @ table.T, targets))
    equal(loss.objective / loss.count, expected[0])


def test_huge_logits_do_not_overflow():
    table = torch.tensor([[10000.0], [9999.0], [-10000.0]])
    loss = vocabulary_loss(torch.ones(1, 1), table, torch.tensor([1]), 0.0)
    equal(loss.plain, -torch.tensor(0.269).log(), 1e-3)


def test_bfloat16_products_give_float32_results_near_the_exact_ones():
    inputs, targets = (torch.randn(40, 8), torch.randn(50, 8) / 3), torch.randint(50, (40,))

    def narrow(x, w):
        with torch.autocast("cpu", torch.bfloat16):
            return vocabulary_loss(x, w, targets, 0.1).objective

    found = with_gradients(narrow, *inputs)
    exact = with_gradients(lambda x, w: vocabulary_loss(x, w, targets, 0.1).objective, *inputs)
    equal(found, exact, 3e-2)
    assert {x.dtype for x in found} == {torch.float32}
