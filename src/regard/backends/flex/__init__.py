"""PyTorch's FlexAttention, built from our plain forms. It also compiles a pattern's definition."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from regard.backends import blocks, cuda
from regard.backends.native import kept
from regard.backends.native.launch import Inputs
from regard.core.call import Call, Result
from regard.core.merge import with_sinks
from regard.core.parts import Pattern
from regard.core.precision import without_autocast
from regard.core.terms import ByOffset, Difference, Product

_FEWEST_QUERIES, _MOST_SPANS = 128, 16
_WORTH_COMPILING = 1024  # Queries. A shorter call is over before its wrappers have run.
# Past its limit of variants, torch.compile would run FlexAttention on the whole matrix of scores.
_COMPILING = {"recompile_limit": 256, "specialize_float": True}


def declines(call: Call) -> str | None:
    return cuda.obstacle(call.q) or obstacle(call)


def obstacle(call: Call) -> str | None:
    """What in the call cannot be said to FlexAttention, on any device."""
    if reason := blocks.obstacle(call):
        return reason
    if call.normalize is not None:
        return "it has only softmax"
    if call.dropout:
        return "it has no dropout"
    if call.bias is not None or not (call.sight.mask is None or blocks.is_padding(call.sight.mask)):
        return "behind a dense mask or bias, it would let a NaN through"
    if call.cap is not None and any(isinstance(term, Product) for term in call.terms):
        return "a product of positions must join an uncapped dot product, as more channels"
    if not all(16 <= width <= 256 for width in blocks.widths(call)):
        return "it takes heads of 16 to 256 channels"
    if call.shape[2] < _FEWEST_QUERIES:
        return f"it works on blocks of {_FEWEST_QUERIES} queries, and the call has fewer"
    if blocks.chosen_spans(call) > _MOST_SPANS:
        return f"it takes up to {_MOST_SPANS} ranges of keys for a query"
    for pattern in _free(call):
        if torch.compiler.is_compiling() or not _is_pointwise(pattern):
            return f"{pattern.name} is not known to treat each pair by itself"
    return blocks.nondeterministic(call)


def suits(call: Call) -> bool:
    """Whether it is at its best: a long call, whose block mask is kept and whose biases are fixed.

    It sums a learned bias's gradient with an atomic addition for each pair.
    """
    sight = call.sight
    if sight.key_mask is not None or sight.mask is not None or torch.compiler.is_compiling():
        return False
    fixed = not any(isinstance(term, ByOffset | Difference) for term in call.terms)
    return fixed and call.shape[2] >= _WORTH_COMPILING and kept.follows_from_lengths(sight)


def run(call: Call) -> Result:
    from regard.backends.flex import mods

    x, free = blocks.inputs_of(call), _free(call)
    if free:
        sight = call.sight
        x = x._replace(query_positions=sight.query_positions, key_positions=sight.key_positions)
    mask = kept.kept_with(x, ("block mask",), lambda: mods.block_mask(x, free))
    wants_lse = call.wants_lse or call.sinks is not None
    with without_autocast(x.q):
        out, lse = attend(*_without_padding(x), mods.score_mod(x), mask, x.scale, wants_lse)
    if call.sinks is not None:
        out = with_sinks(out, lse, call.sinks).to(out.dtype)
    return Result(out, lse if call.wants_lse else None)


def attend(
    q: Tensor, k: Tensor, v: Tensor, score_mod: Any, block_mask: Any, scale: float, wants_lse: bool
) -> tuple[Tensor, Any]:
    """The compiled function. Lengths are symbols: only whole and partial blocks compile apart."""
    from torch._functorch import config as autograd_config
    from torch.nn.attention.flex_attention import AuxRequest, flex_attention

    arguments = q, k, v, score_mod, block_mask, scale, q.shape[1] != k.shape[1]
    more = AuxRequest(lse=wants_lse)
    if torch.compiler.is_compiling():
        out, aux = flex_attention(*arguments, return_aux=more)
    else:
        # With whole blocks it tests no bounds, which it cannot find out from symbols.
        whole = {"IS_DIVISIBLE": q.shape[2] % 128 == k.shape[2] % 128 == 0}
        compiled = _compiled()
        # A backward pass that overwrote its saved tensors would refuse retain_graph.
        with torch._dynamo.config.patch(_COMPILING), autograd_config.patch(donated_buffer=False):
            out, aux = compiled(*arguments, return_aux=more, kernel_options=whole)
    return out, aux.lse


@functools.cache
def _compiled() -> Callable[..., Any]:
    from torch.nn.attention.flex_attention import flex_attention

    def flex(*arguments: Any, **options: Any) -> Any:  # Its variants count apart from the user's.
        return flex_attention(*arguments, **options)

    return torch.compile(flex, dynamic=True, fullgraph=True)


def _free(call: Call) -> list[Pattern]:
    return [pattern for pattern in call.sight.patterns if type(pattern).reach is Pattern.reach]


def _is_pointwise(pattern: Pattern) -> bool:
    return kept.is_hashable(pattern) and _traces_pointwise(pattern)


@functools.lru_cache(maxsize=64)
def _traces_pointwise(pattern: Pattern) -> bool:
    """Whether `allows` runs on two numbers, with no tensor of its own and no test of a value."""
    from torch.fx.experimental.proxy_tensor import make_fx

    query, key = (torch.zeros((), dtype=torch.long, device="cpu") for _ in range(2))
    try:
        graph = make_fx(lambda i, j: pattern.allows(i, j), tracing_mode="fake")(query, key).graph
    except Exception:  # Whatever it needs that numbers lack, the tiled backend can give.
        return False
    steps = [node.target for node in graph.nodes if node.op not in ("placeholder", "output")]
    plain = torch.ops.aten.floor_divide.default, torch.ops.aten._to_copy.default
    return all(step in plain or torch.Tag.pointwise in getattr(step, "tags", ()) for step in steps)


def _without_padding(x: Inputs) -> tuple[Tensor, Tensor, Tensor]:
    """Zeros for padding and for the queries that see nothing else, since 0 * NaN is NaN."""
    if x.key_mask is None:
        return x.q, x.k, x.v
    before = pad(x.key_mask.cumsum(1), (1, 0))
    first, last = (before.take_along_dim(bound.long(), 1) for bound in blocks.reach(x))
    real = x.key_mask[:, None, :, None]
    return x.q.where((first < last)[:, None, :, None], 0), x.k.where(real, 0), x.v.where(real, 0)
