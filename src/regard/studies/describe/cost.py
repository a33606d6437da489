"""What layers cost, without allocating them.

A layer on the meta device gives the sizes. Which keys are read and kept may depend on the data, so
that is measured on a real layer with as few of the same heads as will do, and scaled up.
"""

from collections import Counter
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from regard.backends import dispatch
from regard.cache.growing import GrowingCache
from regard.core.arguments import check_count
from regard.core.call import Call
from regard.core.edges import Edges
from regard.core.parts import Role, Spec
from regard.core.place import Place
from regard.core.scan import Scan
from regard.errors import RegardError
from regard.heads.cross_layer import CrossLayer
from regard.layers.attention import Attention
from regard.mixers.recurrent import Recurrent
from regard.models.architecture import without
from regard.report.describe.facts import Site
from regard.studies.describe.backends import dispatch_of, joined
from regard.studies.specimens.seeding import seeded

SHORTEST, LONGEST = 4, 8192
_CROSS_QUERIES = 128
_LAST = 64  # A cache's growth is its mean over these tokens, as some grow by a page at a time.
_ROWS = 256


def check_length(length: int | None) -> None:
    check_count("show", least=SHORTEST, length=length)
    if length and length > LONGEST:
        raise too_long(length)


def too_long(length: int) -> RegardError:
    return RegardError(
        f"show measures a layer on {LONGEST:,} tokens at most, not {length:,}. Give fewer."
    )


def weight_flops(weights: Iterable[nn.Parameter]) -> int:
    """A token meets each number of each matrix in one multiplication and one addition."""
    return 2 * sum(weight.numel() for weight in weights if weight.ndim > 1)


@torch.no_grad()
def site(
    name: str,
    spec: str,
    role: str,
    layers: Sequence[Attention],
    length: int,
    edges: Edges | None = None,
) -> Site:
    """The sums over layers that have one role: one mechanism, or those of a hybrid."""
    kinds: dict[tuple[Spec, int], list[Attention]] = {}
    turns: Counter[Spec] = Counter()
    for layer in layers:
        own = layer.mechanism.spec
        kinds.setdefault((own, turns[own] % layer.mechanism.period), []).append(layer)
        turns[own] += 1
    sites = [
        _alike(name, spec, role, alike, length, depth, edges) for (_, depth), alike in kinds.items()
    ]
    if len(sites) == 1:
        return sites[0]
    cached = role != "full"
    return Site(
        name,
        spec,
        role,
        len(layers),
        sum(each.keys_read * each.layers for each in sites) / len(layers),
        sum(each.pair_flops for each in sites),
        sum(each.cache_bytes or 0 for each in sites) if cached else None,
        sum(each.cache_bytes_per_token or 0 for each in sites) if cached else None,
        [joined(same_work) for same_work in zip(*(each.dispatch for each in sites), strict=True)],
    )


def _alike(
    name: str,
    spec: str,
    role: str,
    layers: Sequence[Attention],
    length: int,
    depth: int,
    edges: Edges | None,
) -> Site:
    """`layers` are alike, but that some may borrow the first one's keys."""
    wide = layers[0]
    if isinstance(wide.mechanism.mixer, Recurrent):
        return _recurrent(name, spec, role, layers, length)
    with seeded():
        narrow = _narrowed(wide, depth).eval()
        source = torch.randn(1, length, narrow.dim)
        x, context = (source[:, :_CROSS_QUERIES], source) if role == "cross" else (source, None)
        with dispatch.watch_calls() as calls:
            narrow(x, context, edges=edges)
        dispatched, held, growth = [dispatch_of("a pass", calls)], None, None
        if role != "full":
            few, per_token, step = _decode(narrow, x, context)
            dispatched.append(dispatch_of("a cached step", step))
            lenders = sum(not layer.borrows for layer in layers)
            factor = lenders * _token_bytes(wide, role) / _token_bytes(narrow, role)
            held, growth = round(few * factor), per_token * factor

    p, queries = wide.projections, narrow.projections.heads * x.shape[1]
    pairwise = [call for call in calls if isinstance(call, Call)]
    counted = [(_pairs(c) / queries, c.q.shape[3] + c.values.shape[3]) for c in pairwise]
    counted = counted or [(length, p.value_dim)]  # Parts that need no backend weigh every value.
    keys = sum(pairs for pairs, _ in counted)
    flops = 2 * len(layers) * p.heads * sum(pairs * channels for pairs, channels in counted)
    return Site(name, spec, role, len(layers), keys, flops, held, growth, dispatched)


def _recurrent(name: str, spec: str, role: str, layers: Sequence[Attention], length: int) -> Site:
    """A state's size follows from the layer's, so the meta device tells it."""
    wide = layers[0]
    heads, causal = wide.projections.heads, role == "causal"
    with torch.device("meta"):  # Full attention has no cache, and sums what a causal state would.
        own = without(wide.mechanism.spec, Role)
        layer = Attention(own, wide.dim, heads, causal=role != "cross")
        cache, x = layer.new_cache(), torch.zeros(1, length, wide.dim)
        layer(x[:, :1], x if role == "cross" else None, cache=cache)
    state = sum(kept.nbytes for kept in cache.state.values())
    with seeded():
        narrow = _narrowed(wide).eval()
        x = torch.randn(1, SHORTEST, narrow.dim)
        with dispatch.watch_calls() as calls:
            narrow(x, x if role == "cross" else None)
        dispatched = [dispatch_of("a pass", calls)]
        if role != "full":
            _, _, step = _decode(narrow, x, None if causal else x)
            dispatched.append(dispatch_of("a cached step", step))
    # Each number of the state is written and read, and under the delta rule read twice.
    erases = any(isinstance(call, Scan) and call.beta is not None for call in calls)
    flops = 2 * len(layers) * cache.state["state"].numel() * (2 + erases)
    if role == "full":
        return Site(name, spec, role, len(layers), 0, flops, None, None, dispatched)
    held, growth = len(layers) * cache.nbytes, len(layers) * (cache.nbytes - state) / length
    return Site(name, spec, role, len(layers), 0, flops, held, growth, dispatched)


def _narrowed(wide: Attention, depth: int = 0) -> Attention:
    heads, spec = wide.projections.heads, wide.mechanism.spec
    spec = without(spec, CrossLayer) if depth else spec  # It has no layer to borrow from.

    def build(count: int) -> Attention:
        return Attention(spec, wide.dim * count // heads, count, causal=wide.causal, depth=depth)

    for count in (count for count in range(1, heads) if heads % count == 0):
        try:
            with torch.device("meta"):
                if build(count).projections.query_dim != wide.projections.query_dim:
                    continue
        except RegardError:
            continue
        return build(count)
    return build(heads)


def _token_bytes(layer: Attention, role: str) -> int:
    """The keys, values and extras that one token leaves, before a cache packs or drops them."""
    device = next((weight.device for weight in layer.parameters()), None)
    x = torch.zeros(1, 1, layer.dim, device=device)
    at, cache = None if role == "cross" else x.new_zeros(1, 1, dtype=torch.long), GrowingCache()
    cache.extend(layer._remember(x, Place(at, cached=True)))
    return cache.nbytes


def _decode(
    layer: Attention, x: Tensor, context: Tensor | None
) -> tuple[int, float, list[dispatch.Work]]:
    """The bytes that a cache holds in the end, their growth per token, and one step's calls."""
    cache, last = layer.new_cache(), min(_LAST, x.shape[1] // 2)
    layer(x[:, :-last], context, cache=cache)
    before = cache.nbytes
    layer(x[:, -last:-1], cache=cache)
    with dispatch.watch_calls() as calls:
        layer(x[:, -1:], cache=cache)
    growth = (cache.nbytes - before) / last if context is None else cache.nbytes / context.shape[1]
    return cache.nbytes, growth, calls


def _pairs(call: Call) -> int:
    batch, heads, queries, keys = call.shape
    total = 0
    for start in range(0, queries, _ROWS):
        rows = min(_ROWS, queries - start)
        allowed = call.allowed(call.tile(slice(start, start + rows)))
        size = batch * heads * rows * keys
        total += size if allowed is None else int(allowed.sum()) * size // max(allowed.numel(), 1)
    return total
