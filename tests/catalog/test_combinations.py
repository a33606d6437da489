"""Random legal combinations and shapes: backends equal the reference, and caches one pass."""

import copy

import pytest
import torch
from hypothesis import HealthCheck, assume, given, reject, settings
from hypothesis import strategies as st

import regard
from regard.backends.dispatch import declines, watch_calls
from regard.catalog.assembly import assemble
from regard.catalog.rules import refusal
from regard.catalog.specs import as_spec
from regard.parts import Causal, Cross, Full
from regard.studies.specimens.stack import Stack
from tests.catalogue import (
    ENTRIES,
    PREFIX,
    UNPAIRED,
    any_grid,  # noqa: F401
    rate,
    small,
    working_layer,
)
from tests.harness import KERNELS, equal, on, randomised

pytestmark = pytest.mark.usefixtures("any_grid")

ROLES = [Causal(), Full(), Cross()]
HEADS = st.sampled_from([1, 2, 3, 4, 6, 8])
EXACT = [n for n, e in ENTRIES.items() if e.causal and n not in ("h2o", "quantized-kv")]


def legal(names):
    """The longest run of the names that combines, skipping each one that would not."""
    kept = []
    for name in names:
        try:
            assemble(as_spec(" + ".join([*kept, small(name)])))
        except regard.RegardError:
            continue
        kept.append(small(name))
    return " + ".join(kept)


def assume_wide_enough(names, width):
    """gla's keys are half a head wide, and rope-nd refuses fewer than two pairs of channels."""
    assume(width >= 8 or not {"gla", "rope-nd"} <= set(names))


def built(make):
    """The module, with weights that keep its scores moderate, unless it refuses its heads."""
    try:
        module = make()
    except regard.RegardError as error:
        if "KV heads" not in str(error):
            raise
        reject()
    with torch.no_grad():
        for weight in module.parameters():
            weight /= (weight.shape[-1] / 8) ** 0.5 if weight.ndim > 1 else 1
    return module


def strided(x, how):
    if how == "transposed":
        return x.transpose(0, 1).contiguous().transpose(0, 1)
    return x.repeat_interleave(2, -1)[..., ::2] if how == "gaps" else x


def run(layer, inputs, options):
    """The output, and the gradients of the inputs and of every parameter."""
    dtype = next(iter(inputs.values())).dtype
    layer = copy.deepcopy(layer).to(dtype)
    leaves = {name: x.detach().requires_grad_() for name, x in inputs.items()}
    torch.manual_seed(1)
    out = layer(**leaves, **options)
    dout = torch.randn(out.shape, generator=torch.Generator().manual_seed(2)).to(dtype)
    wanted = [*leaves.values(), *layer.parameters()]
    return [out.detach(), *torch.autograd.grad(out, wanted, dout, materialize_grads=True)]


@settings(max_examples=250, suppress_health_check=list(HealthCheck))
@given(
    names=st.lists(st.sampled_from(list(ENTRIES)), min_size=2, max_size=6, unique=True),
    role=st.integers(0, 5),
    batch=st.integers(1, 3),
    time=st.integers(1, 12) | st.integers(60, 140),
    keys=st.integers(1, 100),
    heads=HEADS,
    width=st.sampled_from([6, 8, 20]),
    layout=st.sampled_from(["dense", "transposed", "gaps"]),
    given=st.sets(st.sampled_from(["key_mask", "segments", "mask", "bias", "dropout"])),
    seed=st.integers(0, 2**16),
)
def test_each_backend_equals_the_reference(
    names, role, batch, time, keys, heads, width, layout, given, seed
):
    assume_wide_enough(names, width)
    torch.manual_seed(seed)
    spec, dim = legal(names), heads * width
    roles = [r for r in ROLES if not refusal(assemble(as_spec(spec)).spec, r)]
    role = roles[role % len(roles)]
    if any(part.name in UNPAIRED - {"hybrid"} for part in assemble(as_spec(spec)).at(0).parts):
        given = given - {"mask", "bias"}
    p = rate(spec, 0.2)
    layer = built(lambda: working_layer(spec, dim, heads, causal=role == Causal(), dropout=p))
    layer.train("dropout" in given)
    if role == Cross():
        time = min(time, 20)
    else:
        keys = time
    inputs = {"x": torch.randn(batch, time, dim) * dim**-0.25}
    if role == Cross():
        inputs["context"] = torch.randn(batch, keys, dim) * dim**-0.25
    if "bias" in given:
        inputs["bias"] = torch.randn(batch, 1, time, keys)
    inputs = {name: strided(x, layout) for name, x in inputs.items()}
    options = {
        "key_mask": torch.rand(batch, keys) < 0.8,
        "mask": strided(torch.rand(time, keys) < 0.7, layout),
        "segments": None if role == Cross() else (torch.rand(batch, time) < 0.05).cumsum(1),
    }
    options = {name: value for name, value in options.items() if name in given}

    expected = run(layer, {name: x.double() for name, x in inputs.items()}, options)
    with watch_calls() as calls:
        try:
            runs = [run(layer, inputs, options)]
        except regard.RegardError as error:
            if "The spec says flash" not in str(error):
                raise
            reject()
    for backend in [*KERNELS, "sdpa", "tiled"]:
        taker = "native" if backend in KERNELS else backend
        if not any(declines(taker, call) for call in calls):
            with on(backend):
                runs.append(run(layer, inputs, options))

    for found in runs:
        for result, wanted in zip(found, expected, strict=True):
            size = 1 + wanted.abs().max()
            equal(result / size, wanted / size)


@pytest.mark.pitfall("C1", "C2", "C3", "C5")
@settings(max_examples=200, suppress_health_check=list(HealthCheck))
@given(
    names=st.lists(st.sampled_from(EXACT), min_size=2, max_size=6, unique=True),
    sizes=st.lists(st.just(1) | st.integers(2, 9) | st.integers(30, 70), min_size=1, max_size=6),
    padding=st.lists(st.integers(0, 5), min_size=1, max_size=3),
    heads=HEADS,
    width=st.sampled_from([6, 7, 8, 20]),
    seed=st.integers(0, 2**16),
)
@torch.no_grad()
def test_any_split_into_cached_calls_equals_one_pass(names, sizes, padding, heads, width, seed):
    assume_wide_enough(names, width)
    torch.manual_seed(seed)
    mechanism, dim = assemble(as_spec(legal(names))), heads * width
    stack = built(lambda: randomised(Stack(mechanism, "causal", dim, heads)))
    # A prefix comes whole, and a last single token reaches the decode kernel.
    sizes = [max(padding) + PREFIX] * bool(mechanism.prefix) + sizes + [1]
    x = torch.randn(len(padding), sum(sizes), dim) * dim**-0.25
    real = torch.arange(sum(sizes)) >= torch.tensor(padding)[:, None]
    real[:, -1] = True
    masks = real.split(sizes, 1) if any(padding) else [None] * len(sizes)

    cache, pieces = stack.new_cache(), zip(x.split(sizes, 1), masks, strict=True)
    found = torch.cat([stack(piece, cache=cache, key_mask=mask) for piece, mask in pieces], 1)

    expected = stack.double()(x.double(), key_mask=real)[real]
    size = 1 + expected.abs().max()
    equal(found[real] / size, expected / size)
