"""The faults that recurrent layers are known for, looked for in every one, on each backend."""

import copy
from dataclasses import dataclass
from itertools import pairwise

import pytest
import torch
from torch.nn.functional import logsigmoid, pad

import regard
from regard import RegardWarning
from regard.backends.dispatch import watch_calls
from regard.catalog.specs import as_spec
from regard.core.recurrence import Recurrence
from regard.decoding.beam import beam_search
from tests.harness import equal, in_chunks, weights_of
from tests.recurrences import BACKENDS, each_scan_backend, recurrent, slowed, weights
from tests.workbench import language_model, sentences

LAYERS = [entry.name for entry in regard.mechanisms() if issubclass(entry.part, Recurrence)]
NAMES = [*LAYERS, "hybrid", "chunkwise"]
SPECS = [name.replace("performer", "performer(12)") for name in NAMES]
each_entry = pytest.mark.parametrize("spec", SPECS)


@dataclass(frozen=True)
class Fading(regard.Decay):
    name = "fading"

    def __call__(self, gate):
        return logsigmoid(gate)


def outcome(layer, x, run=None, **options):
    """The output, and the gradients of x and of every parameter."""
    leaves = {"x": x.detach().requires_grad_(), **weights(layer)}
    out = (run or layer)(leaves["x"], **options)
    dout = torch.randn(out.shape, generator=torch.Generator().manual_seed(1)).to(out)
    gradients = torch.autograd.grad(
        out, list(leaves.values()), dout / out.shape[1] ** 0.5, materialize_grads=True
    )
    return {"out": out.detach(), **dict(zip(leaves, gradients, strict=True))}


def by_steps(layer, x, **options):
    with regard.use_backend("reference"):
        return outcome(copy.deepcopy(layer).double(), x.double(), **options)


def state_of(cache):
    """Performer keeps its state relative to peaks, which are constants for the gradient."""
    state, peak = cache.state["state"], cache.state.get("peak")
    return state if peak is None else state * peak.mT.exp()


@pytest.mark.pitfall("R1")
@each_entry
@pytest.mark.parametrize("decay", ["none", "steep", "mixed"])
def test_extreme_decays_are_finite_and_right(spec, decay):
    """A layer with no decay of its own gets a user's."""
    layer, x = recurrent(spec), torch.randn(1, 130, 16)
    if layer.stages["recurrence"].decay is None:
        layer = recurrent(as_spec(spec) + Fading())
    draws = torch.rand(1, 2, 130, 8)
    mixed = torch.where(draws < 0.2, -500 * draws, -0.1 * draws)
    forced = {"none": 0 * draws, "steep": 0 * draws - 100, "mixed": mixed}[decay]

    def force(module, inputs, decayed):
        log = decayed.log - decayed.log.detach()  # Gradients still reach the gate.
        return decayed._replace(log=log + forced[..., : log.shape[3]].to(log))

    layer.stages["recurrence"].decay.register_forward_hook(force)
    expected = by_steps(layer, x)
    for backend in BACKENDS:
        with regard.use_backend(backend):
            equal(outcome(layer, x), expected)
            if decay == "steep":
                found = weights_of(layer, x)
                assert found.tril(-1).abs().max() < 1e-20 < found.abs().max()


@pytest.mark.pitfall("R2")
@each_entry
@each_scan_backend
def test_packed_sequences_equal_their_own_runs(spec, backend):
    """With padding at the start, within and at the end of a sequence in the second row."""
    layer, x = recurrent(spec), torch.randn(2, 76, 16)
    segments = torch.tensor([[4] * 5 + [1] + [4] * 70, [0] * 64 + [1] * 11 + [2]])
    real = torch.ones(2, 76, dtype=torch.bool)
    real[1, [0, 9, 63, 64, 65]] = False

    def apart(x):
        cuts = [[0, 5, 6, 76], [0, 64, 75, 76]]
        each = [x[n, a:b][real[n, a:b]] for n, ends in enumerate(cuts) for a, b in pairwise(ends)]
        return torch.cat([layer(tokens[None]) for tokens in each], dim=1)

    with regard.use_backend(backend):
        packed = outcome(layer, x, lambda x: layer(x, segments=segments, key_mask=real)[real][None])
        equal(packed, outcome(layer, x, apart))

        y = layer(x := x[:1].requires_grad_(), segments=segments[:1])
        equal(y, packed["out"][:, :76])
        (gradient,) = torch.autograd.grad(y[:, 6:].square().sum(), x)
        assert not gradient[0, :6].any() and gradient[0, 6].any()


@pytest.mark.pitfall("R3")
@each_entry
def test_the_size_of_a_chunk_does_not_show(spec):
    layer, x = recurrent(spec), torch.randn(1, 100, 16)

    def run(layer):
        cache = layer.new_cache()
        return outcome(layer, x, cache=cache) | {"state": state_of(cache).detach()}

    with regard.use_backend("reference"):
        expected = run(layer)
    equal(run(layer), expected)
    for size in (1, 16, 64, 128):
        chunked = recurrent(f"{spec} + chunkwise({size})".removeprefix("chunkwise + "))
        chunked.load_state_dict(layer.state_dict())
        with watch_calls() as calls:
            equal(run(chunked), expected)
        assert [call.chunk for call in calls] == [size]


def primed(layer):
    """A cache with tokens in it, whose state has become a leaf."""
    with torch.no_grad():
        before = torch.randn(1, 5, 16, generator=torch.Generator().manual_seed(2))
        layer(before.to(weights(layer)["query"]), cache=(cache := layer.new_cache()))
    cache.state["state"].requires_grad_()
    return cache


@pytest.mark.pitfall("R4")
@each_entry
@each_scan_backend
@pytest.mark.parametrize("time", [1, 20])
def test_a_loss_on_the_last_state_alone_reaches_the_first_state(spec, backend, time):
    layer, x = recurrent(spec), torch.randn(1, time, 16)

    def gradients(layer, x):
        cache = primed(layer)
        held, copies = dict(cache.state), copy.deepcopy(cache.state)
        layer(x := x.clone().requires_grad_(), cache=cache)
        equal(held, copies, 0)
        leaves = [held["state"], x, *layer.parameters()]
        last = state_of(cache)
        dlast = torch.randn(last.shape, generator=torch.Generator().manual_seed(1)).to(last)
        return torch.autograd.grad(last, leaves, dlast, materialize_grads=True)

    with regard.use_backend(backend):
        found = gradients(layer, x)
    with regard.use_backend("reference"):
        equal(found, gradients(layer.double(), x.double()))
    assert found[0].abs().max() > 0.01


@pytest.mark.pitfall("R4")
@each_entry
@pytest.mark.parametrize("backend", ["tiled", "reference"])  # The kernels have no float64.
def test_the_last_state_passes_gradcheck(spec, backend):
    layer, x = recurrent(spec).double(), torch.randn(1, 6, 16).double().requires_grad_()
    start, parameters = primed(layer), dict(layer.named_parameters())

    def last_state(state, x, *values):
        cache = copy.deepcopy(start)
        cache.state["state"], given = state, dict(zip(parameters, values, strict=True))
        torch.func.functional_call(layer, given, (x,), {"cache": cache})
        return state_of(cache)

    with regard.use_backend(backend):
        leaves = start.state["state"], x, *parameters.values()
        assert torch.autograd.gradcheck(last_state, leaves, fast_mode=True)


@pytest.mark.pitfall("R5")
@each_entry
@each_scan_backend
@pytest.mark.parametrize("zero", ["query", "key", "tokens"])
def test_keys_and_queries_of_zero_are_harmless(spec, backend, zero):
    layer, x = recurrent(spec), torch.randn(2, 9, 16)
    for name, weight in weights(layer).items():
        if name == zero or (name.startswith("convolutions") and name.endswith("bias")):
            weight.data.zero_()
    if zero == "tokens":
        x[0, :2] = x[1, 3:8] = 0
    with regard.use_backend(backend):
        found = outcome(layer, x)
    assert all(each.isfinite().all() for each in found.values())
    equal(found["out"], by_steps(layer, x)["out"])


@each_entry
@each_scan_backend
def test_cached_calls_record_the_map_of_one_pass(spec, backend):
    layer, x = recurrent(spec), torch.randn(2, 20, 16)
    real = torch.arange(20) >= torch.tensor([[0], [8]])
    with regard.use_backend(backend), regard.record(layer) as maps, torch.no_grad():
        found = in_chunks(layer, x, [7, 1, 1, 11], layer.new_cache(), real)
    equal(found[real], layer(x, key_mask=real)[real])
    whole, alone = weights_of(layer, x[:1]), weights_of(layer, x[1:, 8:])
    equal(maps[""][:1], whole)
    equal(maps[""][1:, :, 8:], pad(alone, (8, 0)))
    assert not whole.triu(1).any() and whole.tril(-1).any()


@each_entry
@torch.no_grad()
def test_after_a_reorder_the_map_has_the_columns_of_each_rows_own_prefix(spec):
    layer, x, new = recurrent(spec), torch.randn(3, 6, 16), torch.randn(3, 1, 16)
    with regard.record(layer) as maps:
        layer(x, cache=(cache := layer.new_cache()))
        cache.reorder([2, 0, 0])
        layer(new, cache=cache)
    equal(maps[""], weights_of(layer, torch.cat([x[[2, 0, 0]], new], dim=1))[:, :, 6:])


@each_entry
def test_a_map_begun_late_says_that_it_lacks_the_earlier_tokens(spec):
    layer, x = recurrent(spec), torch.randn(1, 9, 16)
    layer(x[:, :6], cache=(cache := layer.new_cache()))
    with pytest.warns(RegardWarning, match="6 tokens"):
        found = weights_of(layer, x[:, 6:], cache=cache)
    equal(found, weights_of(layer, x)[:, :, 6:, 6:])


class Continuing:
    """A language model for beam search, from its caches or by reading each row afresh."""

    def __init__(self, model, tokens, mask, cached):
        self.model, self.tokens, self.mask = model, tokens, mask
        self.past, self.orders = model.new_past() if cached else None, []
        model(tokens, mask, past=self.past)

    def step(self, tokens):
        self.tokens = torch.cat([self.tokens, tokens[:, None]], dim=1)
        self.mask = pad(self.mask, (0, 1), value=True)
        if self.past is None:
            rows = zip(self.tokens, self.mask, strict=True)
            features = torch.cat([self.model(x[None, real])[:, -1] for x, real in rows])
        else:
            features = self.model(tokens[:, None], past=self.past)[:, 0]
        return self.model.logits(features).log_softmax(1)

    def reorder(self, rows):
        self.tokens, self.mask = self.tokens[rows], self.mask[rows]
        self.orders.append(rows.tolist())
        if self.past is not None:
            self.past.reorder(rows)


@pytest.mark.pitfall("C3", "C4")
@each_entry
@torch.no_grad()
def test_beam_search_from_caches_equals_reading_each_hypothesis_afresh(spec):
    model, (tokens, mask) = language_model(f"gpt:{spec}"), sentences(2, 7)
    for block in model.decoder.blocks:
        slowed(block.attention)
    decoders = [Continuing(model, tokens, mask.flip(1), cached) for cached in (True, False)]
    found, expected = (beam_search(d, [4, 6], start=1, end=-1, beam=3) for d in decoders)
    assert [h.tokens for h in found] == [h.tokens for h in expected]
    equal([h.score for h in found], [h.score for h in expected], 1e-5)
    assert decoders[0].orders == decoders[1].orders
    assert any(rows != sorted(set(rows)) for rows in decoders[0].orders[1:])


# For each row, at a width of 24 with 4 heads: the state, and three inputs of each convolution.
NUMBERS = {
    "linear": 4 * 6 * (6 + 1),
    "linear + rope": 4 * 6 * (6 + 1),
    "performer": 4 * 256 * (6 + 1) + 4 * 256,  # And a peak for each feature.
    "retention": 4 * 6 * 12,
    "gla": 4 * 3 * 6,
    "mamba2": 4 * 12 * 12 + 3 * (12 + 12 + 48),
    "mamba2(groups=2)": 4 * 12 * 12 + 3 * (24 + 24 + 48),
    "deltanet": 4 * 6 * 6 + 3 * 3 * 24,
    "deltanet(convolution=0)": 4 * 6 * 6,
    "gated-deltanet": 4 * 6 * 6 + 3 * 3 * 24,
    "gated-deltanet(key_heads=2)": 4 * 6 * 6 + 3 * (12 + 12 + 24),
    "kimi-delta": 4 * 6 * 6 + 3 * 3 * 24,
}


@pytest.mark.parametrize("spec", sorted({*LAYERS, *NUMBERS}))
@torch.no_grad()
def test_a_cache_has_its_stated_size_at_any_length(spec):
    layer = recurrent(spec, 24, 4)
    cache = layer.new_cache()
    for time in (1, 70, 1):
        layer(torch.randn(3, time, 24), cache=cache)
        held = sum(x.untyped_storage().nbytes() for x in cache.state.values())
        assert cache.nbytes == held == 3 * NUMBERS[spec] * 4
