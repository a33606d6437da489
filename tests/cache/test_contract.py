"""What every kind of cache must do, alone and in combination."""

import copy
import itertools

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import regard
from regard.training.memory import PeakMemory
from tests.harness import equal, in_chunks, layer_of, with_gradients

STORES = ["paged(4)", "quantized-kv(8, 2)", "streaming-llm(5, 2)", "h2o(6)"]
STORES += [f"streaming-llm(5, 2) + {store}" for store in STORES[:2]]
each_store = pytest.mark.parametrize("store", STORES)
TIME = 45
# Padding on the left; holes, and padding on the right; none.
REAL = torch.ones(3, TIME, dtype=torch.bool)
REAL[0, :7] = REAL[1, 12:15] = REAL[1, -3:] = False


def small(spec, **options):
    return layer_of(spec, 16, 4, causal=True, **options)


def tokens(time=TIME, batch=3):
    return torch.randn(batch, time, 16) / 2


def close(found, expected, store):
    """Rounding depends on the split, and on where padding puts the groups."""
    equal(found, expected, 1e-2 if "quantized" in store else 1e-4)


@pytest.mark.pitfall("C1", "C2", "C3", "C5", "M2")
@each_store
@pytest.mark.parametrize(
    "more", ["rope + grouped-query(2)", "alibi + longformer(9, 1)", "latent(6)", "parameter-free"]
)
@torch.no_grad()
def test_any_split_of_a_padded_batch_decodes_as_each_row_does_alone(store, more):
    layer, x = small(f"{store} + {more}"), tokens()
    spoiled = x.where(REAL[..., None], torch.nan)
    alone = [layer(x[n, real][None], cache=layer.new_cache())[0] for n, real in enumerate(REAL)]
    for sizes in ([1] * TIME, [7, 0, 1, 28, 1, 8]):
        found = in_chunks(layer, spoiled, sizes, layer.new_cache(), REAL)
        close(found[REAL], torch.cat(alone), store)


@pytest.mark.pitfall("C4")
@each_store
@pytest.mark.parametrize("more", ["alibi + grouped-query(2)", "latent(6) + sliding-window(9)"])
@pytest.mark.parametrize("grad", [False, True], ids=["no_grad", "grad"])
def test_reordered_rows_go_on_as_if_fed_afresh_and_share_no_state(store, more, grad):
    layer, x, new, rows = small(f"{store} + {more}"), tokens(), tokens(24), [2, 0, 0]
    reordered, fresh = layer.new_cache(), layer.new_cache()
    with torch.set_grad_enabled(grad):
        layer(x, key_mask=REAL, cache=reordered)
        with pytest.raises(regard.RegardError, match="has no row"):
            reordered.reorder([0, 3])
        reordered.reorder(rows)
        layer(x[rows], key_mask=REAL[rows], cache=fresh)
        equal(*(in_chunks(layer, new, [1, 1, 20, 1, 1], cache) for cache in (reordered, fresh)))
        with pytest.raises(regard.RegardError, match="batch of 3"):
            layer(new[:2], cache=reordered)


@each_store
@torch.no_grad()
def test_a_deep_copy_is_a_snapshot(store):
    layer, x, new = small(f"{store} + rope"), tokens(), tokens(2)
    cache, untouched = layer.new_cache(), layer.new_cache()
    for each in (cache, untouched):
        layer(x, cache=each)
    snapshot = copy.deepcopy(cache)
    layer(tokens(25), cache=cache)
    equal(layer(new, cache=snapshot), layer(new, cache=untouched))


@each_store
@pytest.mark.parametrize("more", ["rope + grouped-query(2)", "latent(6) + sliding-window(9)"])
def test_training_through_a_fresh_cache_equals_a_pass_without_one(store, more):
    layer, x = small(f"{store} + {more}"), tokens()
    cached = with_gradients(lambda x: layer(x, key_mask=REAL, cache=layer.new_cache()), x)
    equal(cached, with_gradients(lambda x: layer(x, key_mask=REAL), x))


@pytest.mark.pitfall("M12")
@each_store
def test_training_through_a_cache_takes_memory_linear_in_length(monkeypatch, store):
    monkeypatch.setattr("regard.backends.tiled._NUMBERS", 2**16)
    layer, peaks = small(f"{store} + rope"), []
    for time in (256, 512):
        with PeakMemory() as memory:
            with_gradients(lambda x: layer(x, cache=layer.new_cache()), tokens(time, batch=1))
        peaks.append(memory.peak)
    assert peaks[1] < 2.5 * peaks[0]


@pytest.mark.parametrize(
    ("store", "more"),
    [
        *itertools.product(STORES[:3], ["rope", "latent(6) + sliding-window(9)"]),
        *itertools.product(STORES[:2], ["forgetting"]),
    ],
)
def test_gradients_reach_the_tokens_of_earlier_calls(store, more):
    layer, x = small(f"{store} + {more}"), tokens(80, batch=2)
    cached = with_gradients(lambda x: in_chunks(layer, x, [35, 1, 35, 9], layer.new_cache()), x)
    close(cached, with_gradients(layer, x), store)


@pytest.mark.parametrize("store", STORES[:3])
@torch.no_grad()
def test_a_later_layer_borrows_what_the_first_has_cached(store):
    layers, x = [small(f"{store} + rope + cross-layer", depth=n) for n in (0, 1)], tokens()
    caches = [layer.new_cache() for layer in layers]

    def stack(x, key_mask, cache):
        shared = regard.Shared()
        for layer, own in zip(layers, cache, strict=True):
            x = x + layer(x, key_mask=key_mask, cache=own, shared=shared) / 4
        return x

    found = in_chunks(stack, x, [36, 1, 1, 7], caches, REAL)
    close(found[REAL], stack(x, REAL, [None, None])[REAL], store)
    assert caches[0].nbytes > caches[1].nbytes == 0


@pytest.mark.pitfall("M10")
@each_store
@pytest.mark.parametrize("time", [1, 5])
@torch.no_grad()
def test_recorded_weights_reproduce_a_cached_call(store, time):
    layer, results = small(f"{store} + latent(6)", dropout=0.3), []
    cache = layer.new_cache()
    layer(tokens(), key_mask=REAL, cache=cache)
    layer.train().observers.append(lambda mixed, _: results.append(mixed))
    with regard.record(layer) as maps:
        out = layer(tokens(time), cache=cache)
    equal(layer.projections.merge(results[0].explain(maps[""])), out)


@pytest.mark.pitfall("M5")
@each_store
@pytest.mark.parametrize("shape", [(0, 40), (2, 0)], ids=str)
@torch.no_grad()
def test_an_empty_batch_or_call_gives_an_empty_result(store, shape):
    layer, x = small(f"{store} + rope + sliding-window(9)"), torch.randn(*shape, 16)
    cache = layer.new_cache()
    assert layer(x, cache=cache).shape == layer(x, cache=cache).shape == x.shape
    assert cache.nbytes == 0


@pytest.mark.pitfall("D3")
@each_store
@pytest.mark.parametrize("how", ["bfloat16", "float16", "autocast"])
@torch.no_grad()
def test_low_precision_decodes(store, how):
    layer, x, sizes = small(f"{store} + rope + qk-norm"), tokens(), [40, 1, 1, 3]
    expected = in_chunks(layer, x, sizes, layer.new_cache())[:, 40:]
    dtype = torch.float16 if how == "float16" else torch.bfloat16
    if how != "autocast":
        layer, x = layer.to(dtype), x.to(dtype)
    with torch.autocast("cpu", enabled=how == "autocast"):
        found = in_chunks(layer, x, sizes, layer.new_cache())[:, 40:]
    assert found.dtype == dtype
    assert (found - expected).abs().amax(-1).median() < 3e-2  # Rounding may swap an eviction.


@pytest.mark.parametrize("store", ["causal", *STORES])
def test_values_that_are_part_of_the_keys_are_kept_once_in_inference_mode_too(store):
    layer, x, sizes = small(f"{store} + latent(6)"), tokens(), []
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            layer(x, cache=(cache := layer.new_cache()))
        sizes.append(cache.nbytes)
    assert sizes[0] == sizes[1] <= 3 * 48 * (6 + 2) * 4


class Allocations(TorchDispatchMode):
    """Adds up the bytes of the new tensors that operators return."""

    total = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor) and func._schema.returns[0].alias_info is None:
            self.total += result.nbytes
        return result


@pytest.mark.parametrize(
    "spec",
    [
        "causal",
        "sliding-window(64)",
        "paged",
        "quantized-kv(8, 32)",
        "streaming-llm(60)",
        "h2o(64)",
    ],
)
@torch.no_grad()
def test_a_step_does_not_copy_the_cache(monkeypatch, spec):
    """Copying at each step would allocate at least 64 tokens for each one added."""
    layer, steps = layer_of(spec, 64, 1, causal=True), 64
    cache, allocations = layer.new_cache(), Allocations()
    layer(torch.randn(1, 128, 64), cache=cache)

    def counted(method):
        def run(*arguments):
            with allocations:
                return method(*arguments)

        return run

    for name in {"extend", "close_gaps"} & set(dir(cache)):
        monkeypatch.setattr(cache, name, counted(getattr(cache, name)))
    in_chunks(layer, torch.randn(1, steps, 64), [1] * steps, cache)
    assert 0 < allocations.total < 16 * steps * (2 * 64 * 4)


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ("paged + quantized-kv", "one cache"),
        ("streaming-llm + learned", "cannot be renumbered"),
        ("sinusoidal + streaming-llm", "cannot be renumbered"),
        ("streaming-llm + rope-scaling(dynamic)", "sequence's length"),
        ("streaming-llm + latent(position=rope-scaling(dynamic))", "sequence's length"),
        ("streaming-llm + rope-nd(grid=[4])", "other cells"),
        ("streaming-llm + transformer-xl", "one position"),
        ("streaming-llm + shaw(values=true)", "one position"),
        ("streaming-llm + forgetting", "drops tokens"),
        ("streaming-llm + h2o", "own rule"),
        ("streaming-llm + cross", "only looks back"),
        ("h2o + full", "only looks back"),
        ("h2o + flash", "never form"),
        ("split-kv + h2o", "never form"),
        ("h2o + forgetting", "drops tokens"),
        ("h2o + cross-layer", "totals"),
        ("h2o + differential", "same tokens in every head"),
        ("h2o + talking-heads", "same tokens in every head"),
        ("h2o + transformer-xl", "same tokens in every head"),
        ("h2o + shaw(values=true)", "same tokens in every head"),
        ("paged(0)", "page must be"),
        ("quantized-kv(3)", "bits must be 2 or 4 or 8"),
        ("quantized-kv(exact=-1)", "exact must be"),
        ("streaming-llm(0)", "window must be"),
        ("h2o(0)", "budget must be"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(spec, reason):
    with pytest.raises(regard.RegardError, match=reason):
        layer_of(spec)


@each_store
@torch.no_grad()
def test_a_second_layer_is_refused_but_may_take_a_copy(store):
    layer, x = small(store), tokens(3)
    twin, cache = copy.deepcopy(layer), layer.new_cache()
    layer(x, cache=cache)
    with pytest.raises(regard.RegardError, match="another layer's keys"):
        twin(x, cache=cache)
    equal(twin(x, cache=copy.deepcopy(cache)), layer(x, cache=cache))


@pytest.mark.parametrize("store", ["rope", *STORES])
@torch.no_grad()
def test_a_cache_filled_in_inference_mode_goes_on_outside_it(store):
    layer, x, outs = small(store), tokens(), []
    for inference in (True, False):
        cache = layer.new_cache()
        with torch.inference_mode(inference), torch.no_grad():
            in_chunks(layer, x[:, :41], [40, 1], cache)
        outs.append(in_chunks(layer, x[:, 41:], [1] * 4, cache))
    equal(*outs)


@pytest.mark.parametrize("spec", [*STORES, "rope", "sliding-window(3)", "mamba2", "moba(3, 2)"])
@torch.no_grad()
def test_a_call_that_a_forced_backend_refuses_leaves_the_cache_as_it_was(spec):
    layer, x = small(spec), tokens()
    refused, unbroken = layer.new_cache(), layer.new_cache()
    for piece, real in zip(x.split([30, 1, 13, 1], 1), REAL.split([30, 1, 13, 1], 1), strict=True):
        with regard.use_backend("triton"), pytest.raises(regard.RegardError, match="cannot serve"):
            layer(tokens(9), cache=refused)
        equal(*(layer(piece, key_mask=real, cache=cache) for cache in (refused, unbroken)), 0)
        assert refused.nbytes == unbroken.nbytes


@pytest.mark.parametrize("spec", ["rope", "paged(4)", "h2o(6)", "gla", "cross"])
@pytest.mark.parametrize("row", [3, -4])
@torch.no_grad()
def test_a_row_that_the_cache_lacks_is_refused_and_nothing_is_lost(spec, row):
    layer, x = layer_of(spec, 16, 4, causal=spec != "cross"), tokens(5)
    cache = layer.new_cache()
    layer(x, None if layer.causal else x, cache=cache)
    before = copy.deepcopy(cache)
    with pytest.raises(regard.RegardError, match=f"batch of 3, so it has no row {row}"):
        cache.reorder([0, row])
    equal(layer(x, cache=cache), layer(x, cache=before), 0)
