import pytest
import torch
from torch.nn.functional import one_hot

from regard.backends.softmax_error import softmax_error
from tests.harness import each_kernel, equal, on


@each_kernel
@pytest.mark.parametrize("columns", [1, 7, 16, 3001])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_it_is_the_gradient_of_cross_entropy(backend, columns, dtype):
    logits, targets = 9 * torch.randn(13, columns, dtype=dtype) - 500, torch.randint(columns, (13,))
    with on(backend):
        found = softmax_error(logits.clone(), targets, 0.9)
    error = logits.softmax(1) - 0.9 * one_hot(targets, columns)
    equal(found, (error, logits.logsumexp(1), logits[torch.arange(13), targets]))


@pytest.mark.parametrize("target", [-1, 5])
def test_a_target_out_of_range_is_refused(target):
    with pytest.raises((IndexError, RuntimeError), match="out of bounds"):
        softmax_error(torch.randn(1, 5), torch.tensor([target]), 1.0)
