import pytest
import torch

import regard
from tests.harness import equal, in_chunks, layer_of, twin_of, with_gradients

SINKS, WINDOW, TIME = 2, 4, 13
STREAMING = f"streaming-llm({WINDOW}, {SINKS})"
I, J = torch.arange(TIME)[:, None], torch.arange(TIME)  # noqa: E741
MASK = (J < SINKS) | (I - J < WINDOW)


def renumbered(plain, x, mask=None):
    """Each token's output from a pass over just the tokens that its cache holds."""
    outs = []
    for i in range(TIME):
        kept = (MASK[i] & (i >= J)).nonzero()[:, 0]
        outs.append(plain(x[:, kept], mask=None if mask is None else mask[i, kept])[:, -1])
    return torch.stack(outs, 1)


@pytest.mark.parametrize(
    "more",
    [
        "rope + grouped-query(2)",
        "rope-scaling(yarn) + soft-cap(1) + learned-sinks",
        "latent(6)",
        "alibi + sigmoid(4)",
        "t5-bias(8, 12) + differential",
        "shaw(8) + split-kv",
        "rope + alibi + sparsemax",
        "latent(6) + top-k(3) + talking-heads",
        "rope + stick-breaking",
    ],
)
def test_positions_are_cache_slots_with_a_cache_and_without(more):
    layer, x = layer_of(f"{STREAMING} + {more}", heads=4), torch.randn(2, TIME, 16)
    plain = twin_of(layer, more)
    expected = with_gradients(lambda x: renumbered(plain, x), x)
    equal(with_gradients(layer, x), expected)
    with torch.no_grad():
        for sizes in ([1] * TIME, [3, 9, 1]):
            equal(in_chunks(layer, x, sizes, layer.new_cache()), expected[0])


@pytest.mark.parametrize(
    ("pattern", "mask"),
    [("sliding-window(9)", I - J < 9), ("dilated(9, 2)", (I - J) % 2 == 0)],
    ids=["window", "dilated"],
)
@torch.no_grad()
def test_other_patterns_go_by_the_true_positions(pattern, mask):
    layer, x = layer_of(f"{STREAMING} + rope + {pattern}"), torch.randn(2, TIME, 16)
    expected = renumbered(twin_of(layer, "rope"), x, mask)
    equal(layer(x), expected)
    equal(in_chunks(layer, x, [1] * TIME, layer.new_cache()), expected)


@torch.no_grad()
def test_it_equals_the_mask_without_positions_and_with_rope_until_the_first_eviction():
    x = torch.randn(2, TIME, 16)
    for scheme, exact in (("none", TIME), ("rope", SINKS + WINDOW)):
        layer = layer_of(f"{STREAMING} + {scheme}")
        found = in_chunks(layer, x, [1] * TIME, layer.new_cache())
        gaps = (found - twin_of(layer, scheme)(x, mask=MASK)).abs().amax((0, 2))
        assert (gaps < 1e-4).tolist() == [i < exact for i in range(TIME)]


@pytest.mark.parametrize("more", ["rope", "rope + sliding-window(9)", "alibi + entmax"])
def test_each_packed_sequence_has_its_own_sinks(more):
    layer, x = layer_of(f"{STREAMING} + {more}"), torch.randn(2, 23, 16)
    packed = layer(x, segments=(torch.arange(23) >= 12).long().expand(2, -1))
    equal(packed, torch.cat([layer(x[:, :12]), layer(x[:, 12:])], 1))


@torch.no_grad()
def test_by_default_it_holds_4_and_252_tokens():
    layer = layer_of("streaming-llm + multi-query")
    cache = layer.new_cache()
    for _ in range(2):
        layer(torch.randn(1, 300, 16), cache=cache)
        assert cache.nbytes == 256 * (8 + 8) * 4


def test_coordinates_are_refused():
    layer = layer_of(f"{STREAMING} + rope-nd")
    with pytest.raises(regard.RegardError, match="cannot renumber coordinates"):
        layer(torch.randn(1, 3, 16), positions=torch.zeros(1, 3, 2, dtype=torch.long))
