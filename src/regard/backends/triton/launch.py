"""Allocates the Triton kernels' results, and launches them."""

from typing import Any

import torch
from torch import Tensor

from regard.backends import blocks, cuda
from regard.backends.native import kept
from regard.backends.native.launch import Inputs, new_gradients, new_outputs
from regard.backends.triton import backward as backward_kernels
from regard.backends.triton import forward as forward_kernels
from regard.backends.triton.arguments import (
    Learned,
    View,
    forms_of,
    padded,
    sizes_of,
    vectors,
    view,
)
from regard.backends.triton.shapes import Shape, shapes_for

_COPIES = 128  # Of the gradient of a table that all queries share.
_LEAST_PIECE, _MOST_PIECES = 512, 64  # Of a step's keys.


def forward(x: Inputs) -> tuple[Tensor, Tensor]:
    """The output and the row statistics, as the C++ kernel gives them."""
    out, stats = new_outputs(x)
    (batch, heads, queries, _), (_, kv_heads, keys, _) = x.q.shape, x.k.shape
    shapes, group = shapes_for(x), heads // kv_heads
    step = queries == 1 and x.spans is None and group <= 64
    shape = shapes.step._replace(queries=padded(group)) if step else shapes.forward
    programs = batch * kv_heads if step else batch * heads * _count(queries, shape.queries)
    piece = _piece(x, programs, shape) if step else keys
    outs, all_stats, pieces = out, stats, _count(keys, piece)
    if pieces > 1:
        outs = stats.new_empty(batch, heads, pieces, out.shape[3])
        all_stats = stats.new_empty(batch, heads, pieces, 2)
    with cuda.current(x.q):
        forward_kernels.attend[programs, pieces](
            *(vectors(x.q), vectors(x.k), vectors(x.v), vectors(outs), view(all_stats)),
            *(forms_of(x), _listed(x, shape), *sizes_of(x), piece),
            STEP=step,
            **_options(shape),
        )
        if pieces > 1:
            forward_kernels.merge[(batch * heads,)](
                vectors(outs), view(all_stats), vectors(out), view(stats), heads, pieces,
                PIECES=_MOST_PIECES,
            )  # fmt: skip
    return out, stats


def backward(
    x: Inputs, out: Tensor, stats: Tensor, dout: Tensor, dlse: Tensor | None, learn_bias: bool
) -> list[Tensor]:
    """The gradients that `new_gradients` lists."""
    dq, dk, dv, _, dbias, *dterms = gradients = new_gradients(x, learn_bias)
    (batch, heads, queries, _), (_, kv_heads, keys, _) = x.q.shape, x.k.shape
    shapes = shapes_for(x)
    first, second = shapes.of_queries, shapes.of_keys
    rows = _count(queries, first.queries) * first.queries
    notes = view(stats.new_empty(batch, heads, 3, rows).mT)
    extents = view(stats.new_empty(batch, 1, rows // second.queries, 4, dtype=torch.int32))

    wide_bias = torch.zeros_like(dbias, dtype=torch.float32) if learn_bias else None
    tables = [_for_table(x.by_query, batch, heads), _for_table(x.by_key, batch, heads)]
    sides = [
        None if x.of_key is None else stats.new_empty(batch, heads, n, 1) for n in (queries, keys)
    ]
    learned = Learned(
        *(t if t is None else view(t, t.shape[2]) for t in [wide_bias, *tables, *sides])
    )
    qkv, douts = (vectors(x.q), vectors(x.k), vectors(x.v)), vectors(dout)
    shared, sizes = (notes, extents, learned, forms_of(x)), sizes_of(x)
    with cuda.current(x.q):
        backward_kernels.of_queries[(batch * heads * rows // first.queries,)](
            *(*qkv, vectors(out), view(stats), douts),
            *(None if dlse is None else view(dlse[..., None]), vectors(dq)),
            *(*shared, _listed(x, first), *sizes),
            NOTED=second.queries,
            **_options(first),
        )
        backward_kernels.of_keys[(batch * kv_heads * _count(keys, second.keys),)](
            *(*qkv, douts, vectors(dk), vectors(dv)),
            *(*shared, _listed(x, second, by_key=True), *sizes),
            **_options(second),
        )

    if wide_bias is not None:
        dbias.copy_(wide_bias)
    parts = [t for t in tables if t is not None] + [t[..., 0] for t in sides if t is not None]
    for gradient, part in zip(dterms, parts, strict=True):
        gradient.copy_(part.sum_to_size(gradient.shape))
    return gradients


def _for_table(table: Tensor | None, batch: int, heads: int) -> Tensor | None:
    if table is None:
        return None
    tokens, columns = table.shape[2:]
    return table.new_zeros(batch, heads, _COPIES if tokens == 1 else tokens, columns)


def _piece(x: Inputs, programs: int, shape: Shape) -> int:
    """How many of a step's keys one program takes, so that every multiprocessor has work."""
    keys = x.k.shape[2]
    if x.shift is not None:
        return keys
    wanted = min(_count(4 * cuda.card(x.q.device).multiprocessors, programs), _MOST_PIECES)
    return max(_count(keys, wanted * shape.keys) * shape.keys, _LEAST_PIECE)


def _listed(x: Inputs, shape: Shape, by_key: bool = False) -> View | None:
    """Within one range for each query, the kernels find their tiles themselves."""
    if x.spans is None:
        return None

    def listed() -> Tensor:
        cover = blocks.cover(x, shape.queries, shape.keys)
        return blocks.tours(cover.mT if by_key else cover)

    return view(kept.kept_with(x, ("tours", shape.queries, shape.keys, by_key), listed))


def _options(shape: Shape) -> dict[str, Any]:
    sizes = {"QUERIES": shape.queries, "KEYS": shape.keys}
    return sizes | {"num_warps": shape.warps, "num_stages": shape.stages}


def _count(total: int, each: int) -> int:
    return -(-total // each)
