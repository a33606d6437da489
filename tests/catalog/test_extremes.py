"""Unequal lengths, odd widths and far positions, in every entry to which they apply."""

from contextlib import nullcontext

import pytest
import torch

import regard
from regard.catalog.assembly import assemble
from regard.catalog.specs import as_spec
from tests.catalogue import (
    ENTRIES,
    HEADS,
    PREFIX,
    STATEFUL,
    Subject,
    any_grid,  # noqa: F401
    each_entry,
    small,
    tokens,
    working_layer,
)
from tests.harness import equal, on, qkv, with_gradients

pytestmark = pytest.mark.usefixtures("any_grid")

CAUSAL = [name for name, entry in ENTRIES.items() if entry.causal]
CROSS = [name for name, entry in ENTRIES.items() if entry.cross]
KV_HEADS = {"multi-query": 1, "grouped-query": 2}
BARE = [name for name in ENTRIES if not as_spec(small(name)).parts[0].needs_layer()]
PLACED = [name for name in ENTRIES if assemble(as_spec(small(name))).needs_positions]
# float32 cannot count here. It is a multiple of every block, so a shift moves no boundary.
FAR = 3 * 2**23
# These set the first positions apart, or predict one, so a shift changes them.
ANCHORED = {"bigbird", "local-p", "longformer", "prefix-lm", "streaming-llm"}


def equals_reference(function, *inputs, layer=None):
    """Holds the function to itself in float64 on the reference backend, gradients too."""
    found = with_gradients(function, *inputs)
    if layer:
        layer.double()
    with on("reference"):
        expected = with_gradients(function, *(x.double() for x in inputs))
    if layer:
        layer.float()
    for result, wanted in zip(found, expected, strict=True):
        size = 1 + wanted.abs().max()
        equal(result / size, wanted / size)
    return found[0]


@pytest.mark.pitfall("M3")
@pytest.mark.parametrize("name", [name for name in CAUSAL if name in BARE])
@pytest.mark.parametrize(("queries", "keys"), [(2, 5), (5, 2), (7, 70), (70, 13)])
def test_the_last_query_stands_at_the_last_key(name, queries, keys):
    q, k, v = qkv(max(queries, keys), keys, kv_heads=KV_HEADS.get(name))

    def attend(*inputs):
        return regard.attend(*inputs, small(name), causal=True)

    found, both = equals_reference(attend, q[:, :, -queries:], k, v), min(queries, keys)
    equal(found[:, :, -both:], attend(q[:, :, -keys:], k, v)[:, :, -both:])
    early = found[:, :, :-both]
    if name == "prefix-lm":  # Every query sees the prefix.
        equal(early, regard.attend(q, k[:, :, :PREFIX], v[:, :, :PREFIX])[:, :, : queries - both])
    else:
        assert not early.any()


@pytest.mark.pitfall("M3")
@pytest.mark.parametrize("name", CAUSAL)
@pytest.mark.parametrize(("queries", "keys"), [(2, 5), (7, 20)])
@torch.no_grad()
def test_queries_that_follow_a_cache_are_the_last_rows_of_one_pass(name, queries, keys):
    layer, x = Subject(name).layer, tokens(keys)
    cache = layer.new_cache()
    layer(x[:, :-queries], cache=cache)
    notice = pytest.warns(regard.RegardWarning, match="before record began")
    with regard.record(layer) as maps, notice if name in STATEFUL else nullcontext():
        found = layer(x[:, -queries:], cache=cache)
    whole = layer(x, cache=layer.new_cache() if name == "h2o" else None)
    equal(found, whole[:, -queries:])
    assert not maps[""][..., -queries:].triu(1).any()


@pytest.mark.pitfall("M7")
@pytest.mark.parametrize("name", BARE)
@pytest.mark.parametrize(("dim", "value_dim"), [(1, 1), (7, 3), (33, 80)])
def test_keys_and_values_may_have_any_two_widths(name, dim, value_dim):

    def attend(*inputs):
        return regard.attend(*inputs, small(name), causal=ENTRIES[name].causal)

    q, k, v = qkv(20, kv_heads=KV_HEADS.get(name), dim=dim, value_dim=value_dim)
    if dim == 1 and name.startswith("rope"):
        with pytest.raises(regard.RegardError, match="1 wide"):
            attend(q, k, v)
        return
    out = equals_reference(attend, q, k, v)
    assert out.shape == (*q.shape[:3], value_dim)
    if ENTRIES[name].causal:
        equal(attend(q[:, :, -1:], k, v), out[:, :, -1:])


@pytest.mark.pitfall("M7")
@each_entry
@pytest.mark.parametrize("width", [7, 33])
def test_a_layer_with_heads_of_odd_width_trains_and_decodes(name, width):
    subject, x = Subject(name, dim=HEADS * width), torch.randn(2, 9, HEADS * width) / width
    subject.cross = ENTRIES[name].cross and not ENTRIES[name].causal  # A role that has a cache.
    out = equals_reference(subject, x, layer=subject.layer)
    assert out.shape == x.shape
    if ENTRIES[name].cached:
        cache = subject.layer.new_cache()
        with torch.no_grad():
            equal(torch.cat([subject(part, x, cache=cache) for part in x.split(8, 1)], 1), out)


@pytest.mark.pitfall("M7")
@pytest.mark.parametrize("name", CROSS)
def test_a_context_may_have_another_odd_width(name):
    layer = working_layer(small(name), HEADS * 7, HEADS, context_dim=HEADS * 3)
    x, context = torch.randn(2, 5, layer.dim) / 3, torch.randn(2, 11, layer.context_dim) / 3
    if name in ("luong-dot", "parameter-free", "unprojected"):
        with pytest.raises(regard.RegardError, match="one width"):
            layer(x, context)
        return
    out = equals_reference(layer, x, context, layer=layer)
    unprojected = "unprojected" in str(layer.mechanism.spec)
    assert out.shape == (2, 5, layer.context_dim if unprojected else layer.dim)


@pytest.mark.pitfall("C7")
@each_entry
def test_far_positions_are_not_rounded_or_clamped(name):
    subject, x, near = Subject(name), tokens(20), torch.arange(20)[None]

    def at(positions, x=x, **options):
        both = {"context_positions": positions} if subject.cross else {}
        return subject(x, positions=positions, **both, **options)

    if name == "location-based" or not (name in PLACED or subject.cross):
        with pytest.raises(regard.RegardError, match=r"has 1024 positions|reads no positions"):
            at(near + FAR)
        return
    out = equals_reference(lambda x: at(near + FAR, x), x, layer=subject.layer)
    if name not in ANCHORED:
        equal(out, at(near))
    if subject.layer.causal and name != "h2o":
        cache, pieces = subject.layer.new_cache(), [slice(0, 12), slice(12, 19), slice(19, 20)]
        with torch.no_grad():
            steps = [at(near[:, piece] + FAR, x[:, piece], cache=cache) for piece in pieces]
        equal(torch.cat(steps, 1), out)
