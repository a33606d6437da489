"""`regard.scan`: what it computes, on each backend, and what it refuses."""

import math
from itertools import pairwise

import pytest
import torch

import regard
from regard import RegardError
from tests.harness import equal
from tests.oracles import fla
from tests.recurrences import (
    by_matrices,
    each_decaying_form,
    each_form,
    each_scan_backend,
    inputs_of,
    outcome,
    scanned,
    tokens_of,
)

ORACLES = {
    "plain": ("linear_attn", "naive_recurrent_linear_attn", {}),
    "by-head": ("simple_gla", "naive_recurrent_simple_gla", {"log_decay": "g"}),
    "by-channel": ("gla", "naive_recurrent_gla", {"log_decay": "gk"}),
    "delta-by-head": ("gated_delta_rule", "naive_recurrent_gated_delta_rule", {"log_decay": "g"}),
    "delta-by-channel": ("kda", "naive_recurrent_kda", {"log_decay": "g"}),
}


@each_form
def test_it_equals_flash_linear_attention(form):
    def oracle(state, **tokens):
        if form == "delta":
            return fla("delta_rule").delta_rule_recurrence(**tokens, initial_state=state)
        operator, function, names = ORACLES[form]
        turned = {names.get(name, name): x.transpose(1, 2) for name, x in tokens.items()}
        run = getattr(fla(operator), function)
        out, state = run(**turned, initial_state=state, output_final_state=True)
        return out.transpose(1, 2), state

    inputs = inputs_of(form, 70)
    equal(outcome(regard.scan, inputs), outcome(oracle, inputs))


@pytest.mark.pitfall("R1")
@each_scan_backend
@each_decaying_form
@pytest.mark.parametrize("decay", ["none", "steep", "mixed"])
def test_extreme_decays_are_finite_and_right(backend, form, decay):
    inputs = inputs_of(form, 130, batch=1)
    g = inputs["log_decay"]
    # A draw from [-100, 0] alone would hardly ever leave anything to remember.
    mixed = torch.where(torch.rand_like(g) < 0.2, -100 * torch.rand_like(g), g)
    inputs["log_decay"] = {"none": 0 * g, "steep": 0 * g - 100, "mixed": mixed}[decay]
    found = scanned(backend, inputs)
    equal(found, outcome(by_matrices, inputs))
    if decay == "steep":
        weight = (inputs["q"] * inputs["k"]).sum(-1) / 2 * inputs.get("beta", 1)
        equal(found["out"], weight[..., None] * inputs["v"])


@pytest.mark.pitfall("R2")
@each_scan_backend
@each_form
def test_packed_sequences_equal_their_own_runs(backend, form):
    """Only the first starts from the state, and only the last leaves one."""
    inputs = inputs_of(form, 76)
    cuts = [[0, 5, 6, 76], [0, 64, 75, 76]]
    segments = torch.tensor([[4] * 5 + [1] + [4] * 70, [0] * 64 + [1] * 11 + [2]])

    def apart(**inputs):
        outs, states = [], []
        for row, ends in enumerate(cuts):
            own = {name: x[row, None] for name, x in inputs.items()}
            runs = [
                by_matrices(**tokens_of(own, first, last), state=own["state"] * (first == 0))
                for first, last in pairwise(ends)
            ]
            outs.append(torch.cat([out for out, _ in runs], dim=2))
            states.append(runs[-1][1])
        return torch.cat(outs), torch.cat(states)

    equal(scanned(backend, inputs, segments=segments), outcome(apart, inputs))


@pytest.mark.pitfall("R2")
@each_scan_backend
@each_form
def test_no_gradient_crosses_into_an_earlier_sequence(backend, form):
    inputs = {name: x.requires_grad_() for name, x in inputs_of(form, 76, batch=1).items()}
    with regard.use_backend(backend):
        out, state = regard.scan(**inputs, segments=torch.tensor([[0] * 5 + [1] + [2] * 70]))
    (out[:, :, 6:].square().sum() + state.square().sum()).backward()
    assert not inputs.pop("state").grad.any()
    for x in inputs.values():
        assert not x.grad[:, :, :6].any() and x.grad[:, :, 7].any()


@pytest.mark.pitfall("R3")
@each_form
def test_the_size_of_a_chunk_does_not_show(form):
    inputs = inputs_of(form, 100, batch=1)
    expected = outcome(by_matrices, inputs)
    for chunk in (1, 7, 16, 64, 128):
        equal(outcome(regard.scan, inputs, chunk=chunk), expected)


@each_scan_backend
@each_form
def test_a_sequence_goes_on_from_its_state(backend, form):
    def in_pieces(**inputs):
        outs, state = [], inputs["state"]
        for first, last in pairwise([0, 7, 8, 8, 75]):
            out, state = regard.scan(**tokens_of(inputs, first, last), state=state)
            outs.append(out)
        return torch.cat(outs, dim=2), state

    inputs = inputs_of(form, 75, batch=1)
    with regard.use_backend(backend):
        equal(outcome(in_pieces, inputs), outcome(by_matrices, inputs))


@pytest.mark.pitfall("R4")
@each_scan_backend
@each_form
def test_a_loss_on_the_last_state_alone_reaches_the_first_state(backend, form):
    inputs = {name: x.requires_grad_() for name, x in inputs_of(form, 70, dim=24).items()}
    before, leaves = inputs["state"].detach().clone(), list(inputs.values())
    with regard.use_backend(backend):
        _, state = regard.scan(**inputs)
    dstate = torch.randn_like(state)
    found, expected = (
        torch.autograd.grad(last, leaves, dstate.to(last), materialize_grads=True)
        for last in (state, by_matrices(**inputs)[1])
    )
    equal(found, expected)
    assert torch.equal(inputs["state"], before)


@pytest.mark.pitfall("R4")
@pytest.mark.parametrize("backend", ["tiled", "reference"])  # The kernels have no float64.
@each_form
def test_the_last_state_passes_gradcheck(backend, form):
    inputs = inputs_of(form, 7, batch=1, heads=2, dim=3, value_dim=2, dtype=torch.float64)

    def last_state(*tensors):
        with regard.use_backend(backend):
            chunk = 3 if backend == "tiled" else None
            return regard.scan(**dict(zip(inputs, tensors, strict=True)), chunk=chunk)[1]

    leaves = [x.requires_grad_() for x in inputs.values()]
    assert torch.autograd.gradcheck(last_state, leaves, fast_mode=True)


@pytest.mark.pitfall("R4")
@each_scan_backend
@pytest.mark.parametrize("time", [0, 1, 9])
@torch.no_grad()
def test_the_callers_state_is_neither_changed_nor_returned(backend, time):
    inputs = inputs_of("delta-by-channel", time)
    before = inputs["state"].clone()
    with regard.use_backend(backend):
        out, state = regard.scan(**inputs)
    assert out.shape == inputs["v"].shape and torch.equal(state, before) == (time == 0)
    state.zero_()
    assert torch.equal(inputs["state"], before)


@pytest.mark.pitfall("R5")
@each_scan_backend
@each_form
def test_keys_and_queries_of_zero_are_harmless(backend, form):
    inputs = inputs_of(form, 9)
    inputs["k"][:, :, [0, 4]] = inputs["q"][:, :, [4, 8]] = 0
    equal(scanned(backend, inputs), outcome(by_matrices, inputs))


def test_one_decay_for_all_channels_is_a_decay_by_head():
    for form in ("by-head", "delta-by-head"):
        inputs = inputs_of(form, 70)
        g = inputs.pop("log_decay")
        expected = regard.scan(**inputs, log_decay=g)
        for channels in (1, 4):
            shared = g[..., None].expand(-1, -1, -1, channels)
            equal(regard.scan(**inputs, log_decay=shared), expected)


@each_decaying_form
def test_a_log_decay_of_zero_is_no_decay(form):
    inputs = inputs_of(form, 70)
    g = inputs.pop("log_decay")
    equal(regard.scan(**inputs, log_decay=0 * g), regard.scan(**inputs))


def test_without_decay_or_beta_it_is_unnormalised_linear_attention():
    q, k, v = tokens_of(inputs_of("plain", 70), 0, 70).values()
    equal(regard.scan(q, k, v, scale=0.3), (0.3 * (q @ k.mT).tril() @ v, k.mT @ v))


def test_a_constant_decay_for_each_head_is_retention():
    q, k, v = tokens_of(inputs_of("plain", 70), 0, 70).values()
    g = (1 - 2.0 ** (-5 - torch.arange(3))).log()[None, :, None]
    equal(regard.scan(q, k, v, log_decay=g)[0], fla("retention").naive_retention(q, k, v))


def test_a_full_delta_write_with_a_unit_key_is_recalled_exactly():
    _, k, v, state = inputs_of("plain", 70).values()
    equal(regard.scan(k, k, v, beta=torch.ones(1, 1, 1), state=state, scale=1)[0], v)


def test_with_orthonormal_keys_the_delta_rule_has_nothing_to_erase():
    q, k, v, _ = inputs_of("plain", 8, dim=8).values()
    k = torch.linalg.qr(k).Q
    equal(regard.scan(q, k, v, beta=torch.ones(1, 1, 1)), regard.scan(q, k, v))


def test_with_a_beta_of_zero_the_state_only_decays():
    inputs = inputs_of("delta-by-channel", 20)
    _, state = regard.scan(**inputs | {"beta": torch.zeros(2, 3, 20)})
    equal(state, inputs["state"] * inputs["log_decay"].sum(2).exp()[..., None])


@each_scan_backend
@pytest.mark.parametrize("fewer", ["q k", "k v", "q"])
def test_heads_shared_in_groups_equal_repeated_ones(backend, fewer):
    inputs = inputs_of("delta-by-head", 9, heads=6)
    inputs |= {name: inputs[name][:, :2] for name in fewer.split()}

    def repeated(**inputs):
        return by_matrices(
            **{n: x.repeat_interleave(6 // x.shape[1], 1) for n, x in inputs.items()}
        )

    equal(scanned(backend, inputs), outcome(repeated, inputs))


@each_scan_backend
def test_low_precision_inputs_are_summed_in_float32(backend):
    """In bfloat16, 256 + 1 is 256."""
    ones = torch.ones(1, 1, 320, 1, dtype=torch.bfloat16)
    for autocast in (False, True):
        with regard.use_backend(backend), torch.autocast("cpu", enabled=autocast):
            out, state = regard.scan(ones, ones, ones)
        assert (out.dtype, state.dtype) == (torch.bfloat16, torch.float32)
        assert out[0, 0, -1].item() == state.item() == 320


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"q": torch.zeros(2, 9, 4)}, r"each must be \[batch, head, time, dim\]"),
        ({"v": torch.zeros(2, 3, 8, 5)}, "agree in batch and time"),
        ({"k": torch.zeros(1, 3, 9, 4)}, "agree in batch and time"),
        ({"k": torch.zeros(2, 3, 9, 5)}, "same dim"),
        ({"k": torch.zeros(2, 2, 9, 4)}, "must divide the largest"),
        ({"k": torch.zeros(2, 3, 9, 4).double()}, "dtypes"),
        ({"k": torch.zeros(2, 3, 9, 4, device="meta")}, "one device"),
        ({"log_decay": torch.full((2, 3, 9), 0.9)}, r"0 or less.*decay\.log\(\)"),
        ({"log_decay": torch.zeros(2, 9, 3)}, r"log_decay must be .*\[2, 3, 9\]"),
        ({"log_decay": torch.zeros(2, 3, 9, 5)}, r"log_decay must be .*\[2, 3, 9, 4\]"),
        ({"log_decay": torch.zeros(3)}, "log_decay must be"),
        ({"log_decay": -0.1}, "log_decay must be a torch.Tensor, not float"),
        ({"beta": torch.zeros(2, 3, 9, 1)}, "beta must be"),
        ({"beta": torch.ones(2, 3, 9, dtype=torch.long)}, "beta must be a floating-point"),
        ({"beta": torch.zeros(2, 3, 9, device="meta")}, "beta is on meta"),
        ({"state": torch.zeros(2, 3, 5, 4)}, r"state must be .*\[2, 3, 4, 5\]"),
        ({"state": torch.zeros(2, 3, 1, 5)}, "state must be"),
        ({"segments": torch.zeros(9, dtype=torch.long)}, r"segments must be \[batch, time\]"),
        ({"scale": math.nan}, "scale must be a finite number"),
        ({"scale": torch.ones(())}, "scale must be a finite number"),
        ({"chunk": 0}, "chunk must be a whole number"),
    ],
)
def test_a_bad_argument_is_refused_by_name(change, reason):
    with pytest.raises(RegardError, match=reason):
        regard.scan(**inputs_of("delta-by-head", 9) | change)


@pytest.mark.parametrize(("backend", "options"), [("sdpa", {}), ("native", {"chunk": 4})])
def test_a_backend_that_cannot_serve_says_so(backend, options):
    with pytest.raises(RegardError, match=f"{backend} backend cannot serve"):
        scanned(backend, inputs_of("plain", 9), **options)
