"""The kernel for calls with one query and no gradient: a step of decoding.

It reads keys and values where the cache keeps them. With one query, every pattern and every bias
is a single row of numbers, which PyTorch evaluates. Only a table by offset is looked up in the
kernel, since that would take PyTorch a dozen operators.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from regard.backends.native import decode_launch
from regard.backends.native.decode_launch import DECODERS, NUMBERS
from regard.backends.native.registration import define
from regard.backends.native.tensors import is_traced
from regard.core.call import Call, Result, traced_by_functorch
from regard.core.forms import Dot
from regard.core.packed import Paged, Quantized, Stored
from regard.core.terms import ByOffset


def takes(call: Call) -> bool:
    q = call.q
    _, heads, queries, dim = q.shape
    return (
        queries == 1
        and heads > 0
        and dim > 0
        and bool(DECODERS)
        and q.is_cpu
        and call.keys.dtype in NUMBERS
        and call.values.dtype in NUMBERS
        and isinstance(call.score, Dot)
        and call.sight.edges is None
        and not (call.dropout or call.edits or call.normalize is not None)
        and not (torch.is_grad_enabled() and _may_learn(call))
        and not call.needs_plain_autograd()
    )


def run(call: Call) -> Result:
    q, k, v, sinks = call.q, call.keys, call.values, call.sinks
    narrow, traced = q.dtype != torch.float32, is_traced(q)
    table, positions = (None, None) if traced else _by_offset(call)
    rest = (
        _mask(call),
        _bias(call) if table is None else table,
        None if sinks is None else sinks.float()[None, :, None, None],
        call.scale,
        call.cap or 0.0,
        call.wants_lse,
    )
    wide = q.float() if narrow else q
    if traced:
        out, *lse = operator(wide, *flatten(k), *flatten(v), *rest)
    else:  # The dispatcher would cost more than a short cache does.
        out, *lse = decode_launch.step(wide, k, v, *rest, positions)
    return Result(out.to(q.dtype) if narrow else out, *lse)


def plain_step(q: Tensor, k: Tensor, v: Tensor) -> Tensor | None:
    """`takes` and `run` in one, for float32 tensors whose shapes are known to fit."""
    _, heads, queries, dim = q.shape
    if (
        queries != 1
        or not (heads and dim and DECODERS and q.is_cpu and k.is_cpu and v.is_cpu)
        or not q.dtype == k.dtype == v.dtype == torch.float32
        or (torch.is_grad_enabled() and (q.requires_grad or k.requires_grad or v.requires_grad))
        or torch.is_autocast_enabled("cpu")
        or traced_by_functorch()
        or is_traced(q)
    ):
        return None
    return decode_launch.step(q, k, v, None, None, None, dim**-0.5, 0.0, False)[0]


def flatten(x: Stored) -> tuple[list[Tensor], list[int]]:
    """Keys or values as an operator can take them."""
    if isinstance(x, Tensor):
        return [x], []
    if isinstance(x, Paged):
        return [x.pool, x.table], [x.length]
    return [x.codes, x.step, x.minimum, x.exact], [x.bits, int(x.along_time)]


def _unflatten(tensors: Sequence[Tensor], form: Sequence[int]) -> Stored:
    if not form:
        return tensors[0]
    if len(form) == 1:
        return Paged(tensors[0], tensors[1], form[0])
    codes, step, minimum, exact = tensors
    return Quantized(codes, step, minimum, exact, form[0], bool(form[1]))


def _may_learn(call: Call) -> bool:
    if call.terms:  # A term may be any function, with weights of its own.
        return True
    for x in (call.q, call.bias, call.sinks, *flatten(call.keys)[0], *flatten(call.values)[0]):
        if x is not None and x.requires_grad:
            return True
    return False


def _mask(call: Call) -> Tensor | None:
    """The only query is the last, so causality hides nothing from it."""
    sight = call.sight
    if sight.patterns or sight.selections or sight.mask is not None or sight.segments is not None:
        return replace(sight, causal=False).allowed(call.tile(), 0)
    return None if sight.key_mask is None else sight.key_mask[:, None, None]


def _by_offset(call: Call) -> tuple[Tensor, tuple[Tensor, Tensor]] | tuple[None, None]:
    """A table that is the call's only bias, and the positions at which the kernel reads it."""
    term = call.terms[0] if call.bias is None and len(call.terms) == 1 else None
    if type(term) is ByOffset and not term.per_key and term.table.dtype == torch.float32:
        query, keys = call.sight.query_positions, call.sight.key_positions
        if query is not None and keys is not None and query.dtype == keys.dtype == torch.long:
            return term.table, (query, keys)
    return None, None


def _bias(call: Call) -> Tensor | None:
    given = None if call.bias is None else call.bias.float()
    if not call.terms:
        return given
    tile = call.tile()
    with torch.autocast("cpu", enabled=False):
        first, *others = (term(tile).float() for term in call.terms)
    total = sum(others, first)
    if given is not None:  # Its -inf masks a key, even one whose terms are NaN.
        total = torch.where(given == -torch.inf, given, given + total)
    return total[(None,) * (4 - total.ndim)]


def _decode(q: Tensor, k: Any, k_form: Any, v: Any, v_form: Any, *rest: Any) -> list[Tensor]:
    return decode_launch.step(q, _unflatten(k, k_form), _unflatten(v, v_form), *rest)


def _fake_decode(q: Tensor, k: Any, k_form: Any, v: Any, v_form: Any, *rest: Any) -> list[Tensor]:
    return decode_launch.new_outputs(q, _unflatten(v, v_form).shape[3], wants_lse=rest[-1])


operator = define(
    "decode(Tensor q, Tensor[] k, SymInt[] k_form, Tensor[] v, SymInt[] v_form, Tensor? mask, "
    "Tensor? bias, Tensor? sinks, float scale, float cap, bool wants_lse) -> Tensor[]",
    _decode,
    _fake_decode,
)
