import sys

import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention as sdpa
from transformers import masking_utils

from regard import RegardError, attend
from tests.harness import each_backend, equal, equals_plain, on, qkv, with_gradients


@each_backend
@pytest.mark.parametrize("causal", [True, False])
@pytest.mark.parametrize(("queries", "window"), [(150, 7), (150, 65), (20, 7), (1, 70)])
def test_it_equals_the_masks_of_transformers(backend, causal, queries, window):
    allows = (
        masking_utils.sliding_window_causal_mask_function(window)
        if causal
        else masking_utils.sliding_window_bidirectional_mask_function(window - 1)
    )
    mask = allows(0, 0, torch.arange(150 - queries, 150)[:, None], torch.arange(150))
    x = qkv(queries, 150, heads=2)
    with on(backend):
        found = with_gradients(
            lambda *x: attend(*x, f"sliding-window({window})", causal=causal), *x
        )
    equal(found, with_gradients(lambda *x: sdpa(*x, mask), *x))


@pytest.mark.pitfall("M4")
@each_backend
def test_a_window_counts_the_querys_own_key(backend):
    q, v = torch.zeros(1, 1, 6, 1), torch.arange(6.0).view(1, 1, 6, 1)
    with on(backend):
        three, one = (attend(q, q, v, f"sliding-window({w})", causal=True) for w in (3, 1))
    equal(three.flatten(), torch.tensor([0, 0.5, 1, 2, 3, 4]))
    equal(one, v)


@pytest.mark.pitfall("M4")
@each_backend
@pytest.mark.parametrize("window", [6, 7, sys.maxsize, 10**30])
@pytest.mark.parametrize("causal", [True, False])
def test_a_window_that_covers_the_input_changes_nothing(backend, window, causal):
    x = qkv(6)
    with on(backend):
        equal(attend(*x, f"sliding-window({window})", causal=causal), sdpa(*x, is_causal=causal))


@pytest.mark.pitfall("M4")
@pytest.mark.parametrize("window", ["0", "-1", "2.5", "wide", "true"])
def test_a_window_must_be_a_positive_whole_number(window):
    with pytest.raises(RegardError, match="window must be a whole number"):
        attend(*qkv(6), f"sliding-window({window})")


@each_backend
@pytest.mark.parametrize("causal", [True, False])
def test_queries_that_stand_before_the_first_key(backend, causal):
    equals_plain(backend, *qkv(30, 9), window=4, causal=causal)
