"""The scan kernels, on each instruction set, against the steps in float64."""

import math
import mmap
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import regard
from regard.backends.native import scan_launch
from regard.backends.native.scan_launch import SPAN
from tests.harness import KERNELS, each_kernel, equal, on, threads
from tests.recurrences import each_decaying_form, each_form, inputs_of, outcome, scanned, tokens_of


def widened(inputs):
    return {name: x.double() for name, x in inputs.items()}


def equals_the_steps(inputs, tolerance=2e-5, **options):
    """With gradients and without, which for one token is another kernel."""
    expected = scanned("reference", widened(inputs), **options)
    for kernel in KERNELS:
        with on(kernel):
            found = outcome(regard.scan, inputs, **options)
            out, state = regard.scan(**inputs, **options)
        for name, x in [*found.items(), ("out", out), ("state", state)]:
            size = max([1.0, *expected[name].abs().flatten().tolist()])
            equal({(kernel, name): x / size}, {(kernel, name): expected[name] / size}, tolerance)


def identical(found, expected):
    torch.testing.assert_close(found, expected, atol=0, rtol=0)


@each_form
@pytest.mark.parametrize("time", [0, 1, 2, 16, 37, SPAN + 1])
def test_any_length_equals_the_steps(form, time):
    equals_the_steps(inputs_of(form, time, heads=2, dim=18, value_dim=19), scale=0.7)


def test_the_state_and_its_gradient_pass_through_several_checkpoints():
    inputs = inputs_of("delta-by-channel", 3 * SPAN, batch=1, heads=2)
    inputs["log_decay"] /= 100
    inputs["beta"] /= 100
    equals_the_steps(inputs)


@pytest.mark.parametrize("form", ["by-head", "delta-by-channel"])
@pytest.mark.parametrize("time", [1, 19])
@pytest.mark.parametrize(
    ("dim", "value_dim"), [(1, 1), (7, 33), (33, 7), (64, 65), (80, 48), (256, 3), (3, 600), (2, 0)]
)
def test_any_width_equals_the_steps(form, time, dim, value_dim):
    equals_the_steps(inputs_of(form, time, batch=1, heads=2, dim=dim, value_dim=value_dim))


@each_form
@pytest.mark.parametrize("time", [1, 35])
def test_no_state_is_a_state_of_zeros(form, time):
    equals_the_steps(tokens_of(inputs_of(form, time, dim=17), 0, time))


def test_an_empty_batch_and_keys_of_no_width_are_served():
    equals_the_steps(inputs_of("delta-by-channel", 5, dim=0))
    equals_the_steps(inputs_of("delta-by-head", 5, batch=0))


@pytest.mark.pitfall("R1")
@each_decaying_form
@pytest.mark.parametrize("decay", ["none", "steep", "mixed", "infinite"])
def test_extreme_decays_are_finite_and_right(form, decay):
    inputs = inputs_of(form, 40, batch=1)
    g = inputs["log_decay"]
    inputs["log_decay"] = {
        "none": torch.zeros_like(g),
        "steep": torch.full_like(g, -100),
        "mixed": -100 * torch.rand_like(g) ** 8,
        "infinite": g.masked_fill(torch.rand_like(g) < 0.2, -math.inf),
    }[decay]
    equals_the_steps(inputs)


@each_kernel
def test_a_gentle_decay_stays_accurate_over_many_tokens(backend):
    """exp(-1e-5), rounded to float32 and applied once for each token, would be off by 3e-4."""
    q, v = torch.ones(1, 1, 20_000, 1), torch.zeros(1, 1, 20_000, 1)
    with on(backend):
        _, state = regard.scan(q, q, v, log_decay=-1e-5 * q, state=torch.ones(1, 1, 1, 1))
    assert state.item() == pytest.approx(math.exp(-0.2), rel=1e-4)


@pytest.mark.pitfall("R2")
@each_form
def test_packed_sequences_equal_the_steps(form):
    starts = torch.zeros(2, SPAN + 5, dtype=torch.long)
    starts[0, [5, 6, 16, 31, SPAN]] = starts[1, [1, 70, SPAN + 4]] = 1
    equals_the_steps(inputs_of(form, SPAN + 5, heads=2), segments=starts.cumsum(1))


@each_kernel
@each_form
@pytest.mark.parametrize("time", [1, 3])
def test_a_reset_at_the_first_token_empties_the_callers_state(backend, form, time):
    x = inputs_of(form, time)
    g = x.get("log_decay")
    tokens = x["q"], x["k"], x["v"], g if g is None or g.ndim == 4 else g[..., None], x.get("beta")
    resets = torch.tensor([[True, False, False], [False] * 3])[:, :time]
    emptied = x["state"] * torch.tensor([0.0, 1.0]).view(2, 1, 1, 1)
    with on(backend):
        found = scan_launch.forward(scan_launch.Inputs(*tokens, x["state"], resets, 1.0), False)
        expected = scan_launch.forward(scan_launch.Inputs(*tokens, emptied, None, 1.0), False)
    equal(found[:2], expected[:2], 1e-6)


@pytest.mark.pitfall("R2")
@each_kernel
@each_form
def test_exactly_no_gradient_leaves_a_sequence(backend, form):
    """The borders lie inside chunks."""
    leaves = {name: x.requires_grad_() for name, x in inputs_of(form, 45).items()}
    segments = torch.bucketize(torch.arange(45), torch.tensor([18, 37]), right=True).expand(2, -1)
    with on(backend):
        out, _ = regard.scan(**leaves, segments=segments)
    out[:, :, 18:37].square().sum().backward()
    assert not leaves.pop("state").grad.any()
    for x in leaves.values():
        assert x.grad[:, :, 19:37].all()
        assert not x.grad[:, :, :18].any()
        assert not x.grad[:, :, 37:].any()


@each_kernel
@each_form
def test_a_later_token_changes_no_earlier_output_even_if_it_is_nan(backend, form):
    inputs = inputs_of(form, 40)
    with on(backend):
        before, _ = regard.scan(**inputs)
        for x in tokens_of(inputs, 22, 40).values():
            x.fill_(math.nan)
        after, _ = regard.scan(**inputs)
    identical(after[:, :, :22], before[:, :, :22])
    assert after[:, :, 22:].isnan().all()


@each_kernel
@pytest.mark.parametrize(("heads", "time"), [(1, 30), (5, 30), (1, 1)])
def test_the_number_of_threads_changes_no_bit(backend, heads, time):
    """Large enough for threads, which split a lone head by its value columns."""
    dim = 600 if time == 1 else 30
    inputs = inputs_of("delta-by-channel", time, batch=1, heads=heads, dim=dim, value_dim=170)
    results = []
    for count in (1, 4):
        with threads(count), on(backend):
            results.append([outcome(regard.scan, inputs), regard.scan(**inputs)])
    identical(*results)


LAYOUTS = {
    "heads-inside": lambda x: x.transpose(1, 2).contiguous().transpose(1, 2),
    "last-two-swapped": lambda x: x.mT.contiguous().mT,
    "every-other": lambda x: torch.stack([x, x], dim=-1)[..., 1],
    **{
        f"axis-{axis}-shared": lambda x, axis=axis: x.narrow(axis, 0, 1).expand_as(x)
        for axis in (0, 1, 2, -1)
    },
}


@pytest.mark.pitfall("D1", "D2")
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("form", ["by-head", "delta-by-channel"])
@pytest.mark.parametrize("time", [1, 18])
def test_any_strides_equal_the_steps(layout, form, time):
    inputs = inputs_of(form, time, heads=2, dim=17, value_dim=18)
    equals_the_steps({name: LAYOUTS[layout](x) for name, x in inputs.items()})


def test_values_of_a_wide_shared_identity_give_the_implied_weights():
    q, k, _, _ = inputs_of("plain", 1100, batch=1, heads=2).values()
    for kernel in KERNELS:
        with on(kernel):
            weights, _ = regard.scan(q, k, torch.eye(1100).expand(1, 2, -1, -1), scale=1.0)
        assert (weights - (q @ k.mT).tril()).abs().max() < 1e-5


@pytest.mark.pitfall("D8")
@pytest.mark.skipif(sys.platform != "linux", reason="needs memory that is reserved but not backed")
@pytest.mark.parametrize("time", [1, 20])
def test_offsets_past_2_to_the_31(time):
    stride, room, no_reserve = 2**31 + 64, 100, 0x4000
    inputs = inputs_of("delta-by-channel", time, heads=1)
    pages = mmap.mmap(-1, 4 * (stride + room * len(inputs)), flags=mmap.MAP_PRIVATE | no_reserve)
    storage = torch.frombuffer(pages, dtype=torch.float32)
    for n, (name, x) in enumerate(inputs.items()):
        inputs[name] = storage.as_strided(x.shape, (stride, *x.stride()[1:]), n * room).copy_(x)
    equals_the_steps(inputs)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems report the fault otherwise")
def test_no_access_outside_any_tensor():
    command = [sys.executable, "-m", "tests.backends.native.guarded_scan"]
    root = Path(__file__).parents[3]
    done = subprocess.run(command, capture_output=True, text=True, check=False, cwd=root)
    assert done.stdout.splitlines()[-1:] == ["overrun"], done.stderr
    assert done.returncode == -signal.SIGSEGV


def test_kernels_of_another_version_are_left_unused_with_a_warning(monkeypatch):
    monkeypatch.setattr(scan_launch, "SPAN", SPAN + 1)
    with pytest.warns(regard.RegardWarning, match="Install regard again"):
        assert not scan_launch._load()
