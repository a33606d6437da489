import pytest
import torch

from regard.cache.quantized import QuantizedCache
from regard.core.memory import Memory
from regard.core.packed import Quantized
from regard.heads.split import split_heads
from regard.parts import QuantizedKV
from tests.harness import equal, in_chunks, layer_of, plain, with_gradients

each_width = pytest.mark.parametrize("bits", [2, 4, 8])


def rounded(x, bits, axis, count):
    """The first `count` tokens by the formula, one group at a time; and each number's step."""
    groups, steps = [], []
    for group in x[:, :, :count].split(32, axis):
        low = group.amin(axis, keepdim=True)
        step = (group.amax(axis, keepdim=True) - low) / (2**bits - 1)
        groups.append(low + step * ((group - low) / step).round().nan_to_num(0))
        steps.append(step.expand_as(group))
    return torch.cat([torch.cat(groups, axis), x[:, :, count:]], 2), torch.cat(steps, axis)


def filled(k, v, bits=4, sizes=None, real=None):
    cache, sizes = QuantizedCache(bits, 5, None, 0), sizes or [k.shape[2]]
    masks = [None] * len(sizes) if real is None else real.split(sizes, 1)
    with torch.no_grad():
        for piece in zip(k.split(sizes, 2), v.split(sizes, 2), masks, strict=True):
            cache.extend(Memory(*piece))
        return cache.read()


@each_width
@pytest.mark.parametrize("sizes", [[75], [1] * 75, [7, 1, 40, 27]], ids=["pass", "C1", "C2"])
def test_each_token_is_rounded_once_by_the_formula_to_within_half_a_step(bits, sizes):
    k, v = torch.randn(2, 3, 75, 7), torch.randn(2, 3, 75, 41)
    held = filled(k, v, bits, sizes)
    for form, x, axis in ((held.k, k, 2), (held.v, v, 3)):
        expected, step = rounded(x, bits, axis, 64)
        assert isinstance(form, Quantized)
        equal(form.dense, expected, 1e-6)
        assert ((form.dense - x)[:, :, :64].abs() <= step / 2 + 1e-6).all()
        assert torch.equal(form.dense[:, :, 64:], x[:, :, 64:])


def test_a_constant_group_is_kept_exactly():
    k, v = torch.full((1, 1, 40, 3), 0.3), torch.full((1, 1, 40, 3), -7.0)
    held = filled(k, v)
    assert torch.equal(held.k.dense, k) and torch.equal(held.v.dense, v)


@pytest.mark.pitfall("M2")
@pytest.mark.parametrize("poison", [1e6, torch.nan])
def test_padding_does_not_widen_a_groups_range(poison):
    k, real = torch.rand(1, 1, 70, 3) + 5, torch.arange(70)[None] >= 40
    spoiled = k.where(real[..., None], poison)
    held = filled(spoiled, spoiled.clone(), real=real)
    for form in (held.k, held.v):
        assert form.dense.isfinite().all()
        assert (form.dense - k)[:, :, 40:].abs().max() <= 1 / 15 / 2


@each_width
@pytest.mark.parametrize("grad", [False, True], ids=["no_grad", "grad"])
@pytest.mark.parametrize("window", [None, 40])
def test_a_step_attends_to_the_rounded_keys_and_values(bits, grad, window):
    more = f"sliding-window({window})" if window else "causal"
    layer = layer_of(f"quantized-kv({bits}, 4) + multi-query + {more}", causal=True)
    x, p, cache = torch.randn(2, 102, 16), layer.projections, layer.new_cache()
    with torch.set_grad_enabled(grad):
        layer(x[:, :101], cache=cache)
        found = layer(x[:, 101:], cache=cache)
    k, v = rounded(p.key(x)[:, None], bits, 2, 96)[0], rounded(p.value(x)[:, None], bits, 3, 96)[0]
    q = split_heads(p.query(x[:, 101:]), 2)
    equal(found, p.merge(plain(q, k, v, window=window)))
    assert not torch.allclose(found, layer(x)[:, 101:], atol=1e-4)


@each_width
@torch.no_grad()
def test_a_latents_values_are_read_from_its_rounded_keys(bits):
    layer = layer_of(f"quantized-kv({bits}, 4) + latent(5)", causal=True)
    layer(torch.randn(2, 40, 16), cache=(cache := layer.new_cache()))
    held = cache.read()
    assert held.v.codes.data_ptr() == held.k.codes.data_ptr()
    assert torch.equal(held.v.dense, held.k.dense[..., :5])


@each_width
@torch.no_grad()
def test_its_size_is_the_bits_and_two_numbers_for_each_group(bits):
    layer = layer_of(f"quantized-kv({bits})", 64, 2, causal=True)
    layer(torch.randn(3, 200, 64), cache=(cache := layer.new_cache()))
    assert cache.nbytes == 3 * 2 * 64 * (64 * (bits / 8 + 2 * 4 / 32) + 136 * 4)


@pytest.mark.pitfall("C5")
@torch.no_grad()
def test_groups_behind_a_window_are_dropped():
    layer, sizes = layer_of("quantized-kv(8, 4) + longformer(20, 2)", causal=True), []
    x, cache = torch.randn(2, 320, 16) / 2, layer.new_cache()
    for piece in x.split(64, 1):
        found = in_chunks(layer, piece, [63, 1], cache)
        sizes.append(cache.nbytes)
    assert len(set(sizes[1:])) == 1
    equal(found, layer(x)[:, -64:], 1e-2)


@pytest.mark.parametrize("crosses", [False, True], ids=["self", "cross"])
@torch.no_grad()
def test_it_is_exact_for_as_long_as_it_says(crosses):
    part = QuantizedKV(2, exact=3)
    layer, x = layer_of(part, causal=not crosses), torch.randn(2, 40, 16)
    for time, same in ((part.exact_for(), True), (part.exact_for() + 2, False)):
        cache, context = layer.new_cache(), x[:, :time] if crosses else None
        layer(x[:, : time - 1], context, cache=cache)
        found = layer(x[:, time - 1 : time], cache=cache)
        assert torch.allclose(found, layer(x[:, :time], context)[:, -1:], atol=1e-4) == same


@pytest.mark.parametrize("spec", ["cross", "bahdanau", "luong-dot"])
def test_a_rounded_context_is_smaller_and_can_be_reordered_and_trained_through(spec):
    layer, rows = layer_of(f"quantized-kv(8, 0) + {spec}"), [1, 1, 0]
    z, h = torch.randn(3, 1, 16) / 2, torch.randn(2, 70, 16) / 2
    real = torch.arange(70) < torch.tensor([[70], [40]])

    def cached(z, h):
        layer(z[:2], h, key_mask=real, cache=(cache := layer.new_cache()))
        assert cache.nbytes < h.nbytes * (1 if spec == "luong-dot" else 2) * 0.7
        cache.reorder(rows)
        return layer(z, cache=cache)

    expected = with_gradients(lambda z, h: layer(z, h[rows], key_mask=real[rows]), z, h)
    found = with_gradients(cached, z, h)
    equal(found, expected, 2e-2)
    with torch.no_grad():
        equal(cached(z, h), found[0])
