"""What follows from a call's lengths alone, kept for the next call of those lengths."""

import functools
import weakref
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import torch
from torch import Tensor

from regard.backends.native.launch import Inputs
from regard.backends.native.tensors import is_traced
from regard.core import counted
from regard.core.call import Call
from regard.core.parts import Pattern
from regard.core.sight import Lowered, Sight

T = TypeVar("T")
# What follows from ranges that are kept lives as long as their storage does.
_derived: weakref.WeakKeyDictionary[Any, dict[Hashable, Any]] = weakref.WeakKeyDictionary()


def lowered(call: Call) -> Lowered:
    """Patterns over counted positions are lowered once for each length."""
    sight = call.sight
    if not (_may_keep(call.q) and sight.patterns and follows_from_lengths(sight)):
        return sight.lowered()
    query, key = counted.known(sight.query_positions), counted.known(sight.key_positions)
    return _kept(sight.patterns, query, key, call.q.device, _stream(call.q))


def follows_from_lengths(sight: Sight) -> bool:
    """Whether every call of these lengths sees the same ranges, padding apart."""
    if sight.segments is not None or sight.selections:
        return False
    known = counted.known(sight.query_positions), counted.known(sight.key_positions)
    # A plugin's pattern may read more than its fields.
    own = all(type(pattern).__module__.startswith("regard.") for pattern in sight.patterns)
    return not sight.patterns or (own and None not in known and is_hashable(sight.patterns))


@functools.lru_cache(maxsize=64)
@torch.inference_mode(False)
def _kept(
    patterns: tuple[Pattern, ...], query: range, key: range, device: torch.device, stream: int
) -> Lowered:
    """`stream` is only part of the key: another stream might read them before they are written."""
    at = [counted.count(each.start, each.stop, device) for each in (query, key)]
    found = Sight(patterns=patterns, query_positions=at[0], key_positions=at[1]).lowered()
    assert found.ranges is not None
    _derived[found.ranges.untyped_storage()] = {}
    return found


def kept_with(x: Inputs, name: tuple[Hashable, ...], make: Callable[[], T]) -> T:
    """`make()`, which must follow from what the queries see. It is kept if lengths fix that."""
    if (held := _shelf(x)) is None:
        return make()
    if (name, x.causal) not in held:
        with torch.inference_mode(False):
            held[name, x.causal] = make()
    return held[name, x.causal]


def _shelf(x: Inputs) -> dict[Hashable, Any] | None:
    if x.key_mask is not None or not _may_keep(x.q):
        return None
    if x.ranges is not None:
        return _derived.get(x.ranges.untyped_storage())
    lengths = x.q.shape[2], x.k.shape[2]
    return _unrestricted(*lengths, x.q.device, _stream(x.q)) if x.spans is None else None


@functools.lru_cache(maxsize=64)
def _unrestricted(*key: Hashable) -> dict[Hashable, Any]:
    return {}


def _may_keep(x: Tensor) -> bool:
    """A captured graph must own what it reads."""
    return not is_traced(x) and not (x.is_cuda and torch.cuda.is_current_stream_capturing())


def _stream(x: Tensor) -> int:
    return torch._C._cuda_getCurrentRawStream(x.device.index) if x.is_cuda else 0


def is_hashable(x: object) -> bool:
    try:
        hash(x)
    except TypeError:
        return False
    return True
