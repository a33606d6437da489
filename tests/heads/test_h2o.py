import pytest
import torch

import regard
from regard.parts import H2O
from tests.harness import equal, in_chunks, layer_of, twin_of, weights_of, with_gradients

BUDGET, TIME = 5, 16


@torch.no_grad()
def kept_by_loop(plain, x, prompt=1, window=TIME, bias=None):
    """The mask, [batch, head, query, key], that eviction amounts to after an exact prompt."""
    groups, heads = plain.projections.kv_heads, plain.projections.heads
    kept = torch.ones(len(x), groups, TIME, TIME, dtype=torch.bool).tril()
    for i in range(prompt - 1, TIME):
        weights = weights_of(plain, x, mask=kept.repeat_interleave(heads // groups, 1), bias=bias)
        totals = weights[:, :, : i + 1].unflatten(1, (groups, -1)).sum((2, 3))
        for rows, total in zip(kept.flatten(0, 1), totals.flatten(0, 1).tolist(), strict=True):
            held = rows[i].nonzero()[:, 0].tolist()
            old = [j for j in held if j <= i - BUDGET // 2]
            ranked = sorted((i + 1 - j < window, total[j], j) for j in old)
            for *_, j in ranked[: max(len(held) - BUDGET, 0)]:
                rows[i + 1 :, j] = False
    return kept.repeat_interleave(heads // groups, 1)


@pytest.mark.parametrize(
    "more",
    [
        "rope + grouped-query(2)",
        "alibi + learned-sinks + soft-cap(2)",
        "t5-bias(8, 12) + shaw(9) + gated-output",
        "latent(6)",
        "sliding-window(8) + sigmoid(4)",
        "stick-breaking",
        "top-k(3) + sparsemax",
    ],
)
@torch.no_grad()
def test_each_kv_head_evicts_its_least_weighted_old_key_after_every_token(more):
    layer, x = layer_of(f"h2o({BUDGET}) + {more}", heads=4), torch.randn(2, TIME, 16)
    plain = twin_of(layer, more)
    kept = kept_by_loop(plain, x, window=8 if "window" in more else TIME + 1)
    assert layer.projections.kv_heads == 1 or not torch.equal(kept[:, 0], kept[:, -1])
    for sizes in ([1] * TIME, [3, 9, 1, 3], [TIME]):
        equal(in_chunks(layer, x, sizes, layer.new_cache()), plain(x, mask=kept))


@torch.no_grad()
def test_a_callers_mask_and_bias_apply_and_the_map_shows_what_was_evicted():
    layer, x = layer_of(f"h2o({BUDGET})"), torch.randn(2, TIME, 16)
    plain, bias, mask = twin_of(layer, None), torch.randn(TIME, TIME), torch.rand(TIME) < 0.8
    both = bias.where(mask, -torch.inf)
    expected = weights_of(plain, x, mask=kept_by_loop(plain, x, bias=both), bias=both)
    equal(weights_of(layer, x, mask=mask, bias=bias, cache=layer.new_cache()), expected)


def test_with_gradients_on_the_first_call_is_exact_and_evicts_at_its_end():
    layer, x = layer_of(f"h2o({BUDGET}) + rope"), torch.randn(2, TIME, 16)
    plain = twin_of(layer, "rope")
    kept = kept_by_loop(plain, x, prompt=11)
    found = with_gradients(lambda x: in_chunks(layer, x, [11, 1, 4], layer.new_cache()), x)
    equal(found, with_gradients(lambda x: plain(x, mask=kept), x))


@torch.no_grad()
def test_it_is_exact_for_as_long_as_it_says():
    layer, x = layer_of(H2O(BUDGET)), torch.randn(2, TIME, 16)
    gaps = (in_chunks(layer, x, [1] * TIME, layer.new_cache()) - layer(x)).abs().amax((0, 2))
    assert (gaps < 1e-4).tolist() == [i < H2O(BUDGET).exact_for() for i in range(TIME)]


@pytest.mark.parametrize(("more", "tokens"), [("causal", BUDGET), ("sliding-window(4)", 3)])
@torch.no_grad()
def test_it_holds_its_budget_or_a_smaller_window(more, tokens):
    layer = layer_of(f"h2o({BUDGET}) + multi-query + {more}")
    cache = layer.new_cache()
    layer(torch.randn(3, TIME, 16), cache=cache)
    for _ in range(12):
        assert weights_of(layer, torch.randn(3, 1, 16), cache=cache).shape[3] <= 2 * tokens + 1
        assert cache.nbytes == 3 * tokens * (8 + 8) * 4


@torch.no_grad()
def test_dropout_differs_from_token_to_token_and_has_no_say_in_eviction():
    layer, x = layer_of(f"h2o({BUDGET})", dropout=0.5), torch.randn(8, TIME, 16)
    clean, cache = layer.new_cache(), layer.new_cache()
    applied = weights_of(layer, x, cache=clean)
    with regard.record(layer.train()) as maps:
        layer(x, cache=cache)
    # The query's own key is always the last of the same number, once the budget is full.
    own = maps[""].diagonal(dim1=2, dim2=3)[..., BUDGET:] > 0
    assert (own != own[..., :1]).any()
    equal(maps[""], 2 * applied * (maps[""] > 0))
    equal(layer.eval()(x[:, :1], cache=cache), layer(x[:, :1], cache=clean))
