"""From a call to the flash kernel's inputs, and from its outputs to the call's result."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from regard.backends.native import kept
from regard.backends.native.launch import Inputs
from regard.core.call import Call, Result
from regard.core.dropout import Dropout
from regard.core.forms import Additive, Dot, Logistic
from regard.core.merge import with_sinks
from regard.core.parts import Pattern
from regard.core.sight import POSITIONS, Lowered, Sight
from regard.core.terms import ByOffset, Difference, Product, Slopes, Term, formless


def obstacle(call: Call) -> str | None:
    """What in the call has no plain form, if anything."""
    if not isinstance(call.score, Dot | Additive):
        return "the score is neither a dot product nor additive"
    if call.edits:
        return call.edits[0].reason
    if pattern := call.sight.unlowered():
        return f"{pattern.name} does not give its keys as ranges"
    if not (call.normalize is None or isinstance(call.normalize, Logistic)):
        return f"{getattr(call.normalize, 'name', 'the normaliser')} needs whole rows of scores"
    for term in call.terms:
        if isinstance(term, Product) and not (isinstance(call.score, Dot) and call.cap is None):
            return "a product of positions must join an uncapped dot product, as more channels"
    return formless(call.terms)


def inputs_of(call: Call, widen: bool = True) -> tuple[Any, ...]:
    """The fields of an `Inputs`. A plain call leaves out the defaults, as each takes time.

    A GPU's kernels need no `widen`: they take tensors of any precision.
    """
    score, sight, dropout = call.score, call.sight, call.dropout
    wide = Tensor.float if widen else lambda x: x
    keys = kept.lowered(call)
    plain = (
        wide(call.q),
        wide(call.k),
        wide(call.v),
        score.vector.float() if isinstance(score, Additive) else None,
        None if call.bias is None else wide(call.bias),
        keys.ranges,
        sight.key_mask,
        sight.mask,
        dropout.seed if dropout else None,
        score.scale if isinstance(score, Dot) else 1.0,
        sight.causal,
        dropout.rate if dropout else 0.0,
    )
    gaps = keys.spans is not None or keys.stride > 1
    if call.terms or gaps or call.cap is not None or call.normalize is not None:
        return _with_forms(Inputs(*plain), call, keys)
    return plain


def result_of(call: Call, out: Tensor, stats: Tensor) -> Result:
    if not call.wants_lse and call.sinks is None:
        return Result(out.to(call.q.dtype))
    peak, share = stats.unbind(3)
    empty = share == 0
    lse = torch.where(empty, -torch.inf, peak - torch.where(empty, 1, share).log())
    if call.sinks is not None:
        out = with_sinks(out, lse, call.sinks)
    return Result(out.to(call.q.dtype), lse if call.wants_lse else None)


def call_of(x: Inputs, wants_lse: bool = False) -> Call:
    """The call that these inputs stand for, which any backend can run."""
    terms: list[Term] = [] if x.slopes is None else [Slopes(x.slopes)]
    if x.of_query is not None and x.of_key is not None:
        terms.append(Difference(x.of_query, x.of_key))
    tables = (x.by_query, False), (x.by_key, True)
    terms += [ByOffset(table, per_key) for table, per_key in tables if table is not None]
    selections = [] if x.ranges is None else [x.ranges[:, None, :, None]]
    selections += [] if x.spans is None else [x.spans.unflatten(3, (-1, 2))]
    sight = Sight(
        x.causal,
        x.key_mask,
        x.mask,
        (_Every(x.stride),) if x.stride > 1 else (),
        x.query_positions,
        x.key_positions,
        selections=tuple(selections),
    )
    return Call(
        x.q,
        x.k,
        x.v,
        Dot(x.scale) if x.vector is None else Additive(x.vector),
        sight,
        x.bias,
        None if x.seed is None else Dropout(x.dropout, x.seed),
        x.cap,
        tuple(terms),
        None if x.shift is None else Logistic(x.shift),
        wants_lse=wants_lse,
    )


@dataclass(frozen=True)
class _Every(Pattern):
    name = "stride"
    step: int

    def allows(self, query: Tensor, key: Tensor) -> Tensor:
        return (query - key) % self.step == 0


def _with_forms(x: Inputs, call: Call, keys: Lowered) -> Inputs:
    """Terms of one kind are added up, as the kernel takes one of each."""
    tables = [term for term in call.terms if isinstance(term, ByOffset)]
    differences = [term for term in call.terms if isinstance(term, Difference)]
    slopes = [term.slopes.detach().float() for term in call.terms if isinstance(term, Slopes)]
    if products := [term for term in call.terms if isinstance(term, Product)]:
        x = _with_channels(x, products)
    if tables or slopes or keys.stride > 1:
        query, key = call.sight.query_positions, call.sight.key_positions
        assert query is not None and key is not None
        x = x._replace(query_positions=query.long(), key_positions=key.long())
    return x._replace(
        by_query=_one_table([term.table for term in tables if not term.per_key]),
        by_key=_one_table([term.table for term in tables if term.per_key]),
        of_query=_total([term.of_query.double() for term in differences]),
        of_key=_total([term.of_key.double() for term in differences]),
        slopes=_total(slopes),
        spans=None if keys.spans is None else _flat(keys.spans),
        stride=min(keys.stride, POSITIONS),
        cap=call.cap,
        shift=call.normalize.shift if isinstance(call.normalize, Logistic) else None,
    )


def _with_channels(x: Inputs, products: Sequence[Product]) -> Inputs:
    of_query = [term.of_query.to(x.q.dtype).expand(*x.q.shape[:3], -1) for term in products]
    of_key = [term.of_key.to(x.k.dtype).expand(*x.k.shape[:3], -1) for term in products]
    q, k = torch.cat([x.q * x.scale, *of_query], dim=3), torch.cat([x.k, *of_key], dim=3)
    return x._replace(q=q, k=k, scale=1.0)


def _one_table(tables: Sequence[Tensor]) -> Tensor | None:
    """A narrow table is widened by repeating its ends."""
    widest, wide = max([0, *(table.shape[3] for table in tables)]), []
    for table in tables:
        if margin := (widest - table.shape[3]) // 2:
            columns = torch.arange(widest, device=table.device) - margin
            table = table[..., columns.clamp(0, table.shape[3] - 1)]
        wide.append(table.float())
    return _total(wide)


def _total(tensors: Sequence[Tensor]) -> Tensor | None:
    return functools.reduce(torch.add, tensors) if tensors else None


def _flat(spans: Tensor) -> Tensor:
    """To the kernel no spans would mean no restriction, so it gets one that is empty."""
    return spans.int().flatten(3) if spans.shape[3] else spans.new_zeros(1, 1, 1, 2).int()
