import mmap
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from regard import attend
from regard.backends import dispatch
from regard.backends.native import launch
from regard.core.call import Call
from regard.core.forms import Dot
from regard.core.sight import Sight
from regard.core.terms import Difference, Slopes
from tests.harness import (
    each_kernel,
    equal,
    equals_plain,
    layer_of,
    on,
    qkv,
    threads,
    with_gradients,
)


@each_kernel
@settings(max_examples=60)
@given(
    queries=st.integers(1, 5) | st.integers(1, 140),
    keys=st.integers(1, 200),
    dim=st.integers(1, 40),
    value_dim=st.integers(1, 70),
    kv_heads=st.sampled_from([1, 2, 4]),
    causal=st.booleans(),
    window=st.none() | st.integers(1, 80),
    density=st.sampled_from([None, 0.02, 0.7]),
    biased=st.booleans(),
)
def test_any_call_equals_the_formula(
    backend, queries, keys, causal, window, density, biased, **sizes
):
    torch.manual_seed(0)
    mask = density and torch.rand(2, 1, queries, keys) < density
    x = [*qkv(queries, keys, **sizes), *[torch.randn(4, queries, keys)] * biased]
    equals_plain(backend, *x, causal=causal, window=window, mask=mask)


@each_kernel
@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("causal", [True, False])
@pytest.mark.parametrize(("queries", "keys"), [(700, 700), (450, 700), (700, 450)])
def test_a_window_that_travels_far_equals_the_formula(backend, count, causal, queries, keys):
    """Backward reuses the rows of the queries that the keys have passed."""
    x = qkv(queries, keys, batch=1, heads=2, kv_heads=1, dim=20)
    with threads(count):
        equals_plain(backend, *x, causal=causal, window=75)


@each_kernel
@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize(
    "spec", ["causal", "bahdanau", "t5-bias + longformer(9, 2)", "deberta(9)", "forgetting"]
)
@pytest.mark.parametrize(("batch", "heads"), [(1, 1), (3, 2)])
def test_threads_change_nothing_and_repeat_bit_for_bit(backend, count, spec, batch, heads):
    layer = layer_of(spec, heads=heads)
    x, bias = torch.randn(batch, 200, 16) / 2, torch.randn(200, 200)

    def run():
        leaves = [x.requires_grad_(), bias.requires_grad_(), *layer.parameters()]
        out = layer(x, bias=bias)
        return [out, *torch.autograd.grad(out.square().sum() / 10, leaves)]

    with on(backend):
        with threads(1):
            alone = run()
        with threads(count):
            first, second = run(), run()
    equal(first, alone)
    equal(first, second, 0)


@pytest.mark.pitfall("M6")
@pytest.mark.skipif(sys.platform != "linux", reason="other systems report the fault otherwise")
def test_no_access_outside_any_tensor():
    script = Path(__file__).with_name("guarded.py")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=False)
    assert done.stdout.splitlines()[-1:] == ["overrun"], done.stderr
    assert done.returncode == -signal.SIGSEGV


class Largest(TorchDispatchMode):
    """The bytes of the largest tensor that any operator returns."""

    nbytes = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        sizes = [x.untyped_storage().nbytes() for x in tree_leaves(result) if torch.is_tensor(x)]
        self.nbytes = max([self.nbytes, *sizes])
        return result


@pytest.fixture
def tiles(monkeypatch):
    """The number of tiles that each forward call visits."""
    counts = []

    def forward(x, real=launch.forward):
        result = real(x)
        counts.append(result[2])
        return result

    monkeypatch.setattr(launch, "forward", forward)
    return counts


@pytest.mark.pitfall("M12")
@each_kernel
@pytest.mark.parametrize("causal", [True, False])
@pytest.mark.parametrize("spec", ["sliding-window(64)", "longformer(64, 3)", "dilated(32, 2)"])
def test_a_window_costs_tiles_and_memory_linear_in_length(backend, causal, spec, tiles):
    layer, largest = layer_of(spec, heads=1, causal=causal), []
    for time in (8192, 16384):
        x = torch.randn(1, time, 16)
        with on(backend), Largest() as mode:
            with_gradients(layer, x)
        largest.append(mode.nbytes)
    assert tiles[1] == pytest.approx(2 * tiles[0], rel=0.02)
    assert largest[1] == 2 * largest[0] <= 4 * x.nbytes


@each_kernel
def test_masked_tiles_are_skipped(backend, tiles):
    layer, x, first = layer_of(None), torch.randn(1, 1024, 16), torch.arange(1024)[None] < 512
    with on(backend):
        layer(x)
        layer(x, key_mask=first)
        layer(x, mask=first)
        layer(x, segments=first.long())
        layer_of("causal")(x)
    assert all(count < 0.6 * tiles[0] for count in tiles[1:])


@each_kernel
def test_a_block_meets_only_the_queries_that_chose_it(backend, tiles):
    """Neighbouring queries choose different blocks, so no square tile could be skipped."""
    call = Call(*qkv(1024, batch=1, heads=2), Dot(1.0), Sight())
    first = 64 * torch.randint(16, (1, 2, 1024, 1), dtype=torch.int32)
    with on(backend):
        dispatch.run(call)
        dispatch.run(call.selecting(torch.stack([first, first + 64], dim=-1)))
    assert tiles[1] < tiles[0] / 6


@each_kernel
@pytest.mark.parametrize("form", ["slopes", "difference"])
def test_faded_tiles_are_dropped_but_not_a_far_key_that_matches_well(backend, form, tiles):
    q, k, v = qkv(1024, batch=1, heads=1)
    q[0, 0, 1000] = k[0, 0, 3] = 15.0
    at = torch.arange(1024)[None]
    levels = -at[None].double() / 2
    term = Slopes(torch.tensor([0.5])) if form == "slopes" else Difference(levels, levels)
    sight = Sight(causal=True, query_positions=at, key_positions=at)

    def faded(q, k, v):
        return dispatch.run(Call(q, k, v, Dot(0.35), sight, terms=(term,))).out

    def written_out(q, k, v):
        return attend(q, k, v, causal=True, scale=0.35, bias=(at - at.T) / 2)

    with on(backend):
        found = with_gradients(faded, q, k, v)
        equal(found, with_gradients(written_out, q, k, v))
    equal(found[0][0, 0, 1000], v[0, 0, 3])
    assert tiles[0] < tiles[1] / 2


@pytest.mark.parametrize("spec", ["bahdanau", "alibi", "t5-bias", "shaw(4)", "forgetting"])
def test_no_form_builds_anything_per_pair(spec):
    x = torch.randn(1, 300, 16)
    with Largest() as mode:
        with_gradients(layer_of(spec), x)
    assert mode.nbytes <= 4 * x.nbytes


@pytest.mark.pitfall("D8")
@each_kernel
@pytest.mark.skipif(sys.platform != "linux", reason="it reserves 8 GiB of address space")
@pytest.mark.parametrize("time", [1, 20])
def test_offsets_past_2_to_the_31(backend, time):
    stride, size, no_reserve = 2**31 + 64, time * 8, 0x4000
    pages = mmap.mmap(-1, 4 * (stride + 3 * size), flags=mmap.MAP_PRIVATE | no_reserve)
    storage = torch.frombuffer(pages, dtype=torch.float32)
    x = [storage.as_strided((2, 1, time, 8), (stride, size, 8, 1), n * size) for n in range(3)]
    for tensor in x:
        tensor.copy_(torch.randn(tensor.shape))
    equals_plain(backend, *x)


class Attending(torch.utils.data.Dataset):
    def __init__(self):
        self.x = qkv(200)

    def __len__(self):
        return 2

    def __getitem__(self, index):
        return attend(*self.x, causal=True)


@pytest.mark.pitfall("D9")
def test_forked_workers_run_after_the_parent_used_threads():
    data = Attending()
    with threads(4):
        expected = data[0]
        loader = torch.utils.data.DataLoader(
            data, batch_size=None, num_workers=2, multiprocessing_context="fork", timeout=30
        )
        equal(list(loader), [expected, expected])


def test_narrow_tensors_are_refused_and_not_overrun():
    x = torch.ones(1, 1, 9, 8, dtype=torch.bfloat16)
    with pytest.raises(TypeError, match="float32"):
        launch.forward(launch.Inputs(x, x, x, *[None] * 6, 1.0, False, 0.0))
