"""A call taken apart into its tensors, so that blocks of them can be cut, sent and put together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from torch import Tensor

from regard.core.call import Call
from regard.core.forms import Additive, Leaky
from regard.core.terms import ByOffset, Difference, Product, Term

T = TypeVar("T", Tensor, Tensor | None)


@dataclass(frozen=True)
class Axes:
    """Along which of a tensor's axes the tokens run."""

    queries: int | None = None
    keys: int | None = None  # This rank's own, so the tensor travels with them.
    all_keys: int | None = None  # Those of every rank, in order.


def taken_apart(call: Call) -> tuple[list[Tensor], list[Axes]]:
    """Every tensor that has tokens or a gradient, q first. The sinks are left out."""
    tensors, axes = [], []

    def note(x: Tensor, along: Axes) -> Tensor:
        broadcasts = [name for name, n in vars(along).items() if n is not None and x.shape[n] == 1]
        tensors.append(x)
        axes.append(replace(along, **dict.fromkeys(broadcasts)))
        return x

    _visited(call, note)
    return tensors, axes


def put_together(call: Call, tensors: Sequence[Tensor]) -> Call:
    """The call with these in place of those that `taken_apart` gave."""
    remaining = iter(tensors)
    return _visited(call, lambda *_: next(remaining))


def _visited(call: Call, visit: Callable[[Tensor, Axes], Tensor]) -> Call:
    def each(x: T, **along: int) -> T:
        return x if x is None else visit(x, Axes(**along))

    def of_term(term: Term) -> Term:
        match term:
            case ByOffset(table, per_key):
                return ByOffset(each(table, keys=2) if per_key else each(table, queries=2), per_key)
            case Difference(of_query, of_key) | Product(of_query, of_key):
                return type(term)(each(of_query, queries=2), each(of_key, keys=2))
        return term

    score, sight = call.score, call.sight
    return replace(
        call,
        q=each(call.q, queries=2),
        keys=each(call.k, keys=2),
        values=each(call.v, keys=2),
        score=_with_vector(score, each) if isinstance(score, Additive | Leaky) else score,
        bias=each(call.bias, queries=2, all_keys=3),
        terms=tuple(map(of_term, call.terms)),
        sight=replace(
            sight,
            key_mask=each(sight.key_mask, keys=1),
            mask=each(sight.mask, queries=2, all_keys=3),
            query_positions=each(sight.query_positions, queries=1),
            key_positions=each(sight.key_positions, keys=1),
            segments=each(sight.segments, queries=1),
            key_segments=each(sight.segments_of_keys, keys=1),
        ),
    )


def _with_vector(score: Additive | Leaky, visit: Callable[[Tensor], Tensor]) -> Additive | Leaky:
    return score if score.vector is None else replace(score, vector=visit(score.vector))
