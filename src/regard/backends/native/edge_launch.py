"""Describes a call to the edge-list kernels, as csrc/edge_job.h lays it out, and calls them."""

import ctypes
import struct
from typing import NamedTuple

import torch
from torch import Tensor

from regard.backends.native import library
from regard.backends.native.pages import prefer_huge_pages
from regard.backends.native.tensors import new_by_token
from regard.core.dropout import Dropout
from regard.core.edges import sort_edges

SCORES = ("dot", "additive", "leaky")

_ABSENT = (0,) * 3  # Rows are an address and two strides.
_SHARED = struct.Struct(f"11q 2d {3 + 6 * len(_ABSENT)}q")
_GRADIENTS = struct.Struct(f"{3 + 6 * len(_ABSENT)}q")


class Inputs(NamedTuple):
    """A call over edges, with floats in float32 and any strides. k and v have q's heads."""

    q: Tensor
    k: Tensor
    v: Tensor
    vector: Tensor | None  # Of an additive or a leaky score.
    starts: Tensor  # As in `Edges`.
    sources: Tensor
    key_starts: Tensor | None  # The same of the reversed edges, if backward is to follow.
    targets: Tensor | None
    key_mask: Tensor | None
    seed: Tensor | None
    score: str  # One of SCORES.
    factor: float  # The scale of a dot product, or the slope of a leaky score.
    dropout: float


KERNELS = library.passes(
    "edges",
    _SHARED.size + _GRADIENTS.size,
    "Graph layers will be slower: their kernels were built from another version of regard.",
)


def new_outputs(x: Inputs) -> tuple[Tensor, Tensor]:
    """The output, and the row statistics as the flash kernel gives them."""
    batch, heads, nodes, _ = x.q.shape
    stats = x.q.new_empty_strided(
        (batch, heads, nodes, 2), (2 * heads * nodes, 1, 2 * heads, heads)
    )
    return _new_by_node(x.q, x.v.shape[3]), stats


def new_gradients(x: Inputs, learn_vector: bool) -> list[Tensor]:
    """For q, k and v; and for the vector, with no elements if it is not wanted."""
    dvector = x.q.new_empty(x.vector.shape if learn_vector and x.vector is not None else 0)
    return [*(_new_by_node(t, t.shape[3]) for t in (x.q, x.k, x.v)), dvector]


def forward(x: Inputs) -> tuple[Tensor, Tensor]:
    outputs, x = new_outputs(x), _readable(x)
    prefer_huge_pages(outputs)
    job = _describe(x, *outputs) + bytes(_GRADIENTS.size)
    _check(KERNELS[library.instruction_set].forward(job))
    return outputs


def backward(
    x: Inputs, out: Tensor, stats: Tensor, dout: Tensor, dlse: Tensor | None, learn_vector: bool
) -> list[Tensor]:
    """The gradients that `new_gradients` lists. `dlse` is for the log of each row's sum."""
    assert x.key_starts is not None and x.targets is not None
    lists = x.key_starts.data_ptr(), x.targets.data_ptr()
    *dqkv, dvector = gradients = new_gradients(x, learn_vector)
    notes = _new_by_node(x.q, 3)
    prefer_huge_pages([*dqkv, notes])
    x, out, dout = _readable(x), _dense_rows(out), _dense_rows(dout)
    stats = _dense_rows(stats.transpose(1, 3))  # A hook on saved tensors may have moved them.
    dlse = None if dlse is None else _dense_rows(dlse[..., None])
    rows = (n for t in (dout, dlse, notes, *dqkv) for n in _rows(t))
    rest = _GRADIENTS.pack(*lists, dvector.data_ptr(), *rows)
    _check(KERNELS[library.instruction_set].backward(_describe(x, out, stats) + rest))
    return gradients


@torch.inference_mode(False)
def sort(sources: Tensor, targets: Tensor, keys: int, queries: int) -> tuple[Tensor, Tensor]:
    """As `sort_edges`, by counting."""
    ends = [end.long().contiguous() for end in (sources, targets)]
    starts, found = ends[0].new_empty(queries + 1), torch.empty_like(ends[0], dtype=torch.int32)
    count = _SORT(
        *(t.data_ptr() for t in ends),
        len(found),
        keys,
        queries,
        starts.data_ptr(),
        found.data_ptr(),
    )
    if count < 0:  # The definition says what is wrong.
        return sort_edges(sources, targets, keys, queries)
    return starts, found[:count]


if KERNELS:
    _SORT = library.opened().regard_sort_edges
    _SORT.restype = ctypes.c_int64
    _SORT.argtypes = [*[ctypes.c_void_p] * 2, *[ctypes.c_int64] * 3, *[ctypes.c_void_p] * 2]


def _new_by_node(like: Tensor, width: int) -> Tensor:
    """A node's heads lie side by side, so that an edge reads one stretch of memory."""
    batch, heads, nodes, _ = like.shape
    return new_by_token(like, batch, heads, nodes, width)


def _dense_rows(x: Tensor) -> Tensor:
    _, heads, _, width = x.shape
    if (width == 1 or x.stride(3) == 1) and (heads == 1 or x.stride(1) == width):
        return x
    rows = _new_by_node(x, width)
    prefer_huge_pages([rows])
    return rows.copy_(x)


def _readable(x: Inputs) -> Inputs:
    if not x.q.shape[1] == x.k.shape[1] == x.v.shape[1]:
        raise ValueError("The edge-list kernel takes a key and a value for each head.")
    vector = None if x.vector is None else x.vector.contiguous()
    return x._replace(q=_dense_rows(x.q), k=_dense_rows(x.k), v=_dense_rows(x.v), vector=vector)


def _describe(x: Inputs, out: Tensor, stats: Tensor) -> bytes:
    (batch, heads, queries, dim), (_, _, keys, value_dim) = x.q.shape, x.v.shape
    dropout = None if x.seed is None else Dropout(x.dropout, x.seed)
    key_mask = None if x.key_mask is None else x.key_mask[:, None].expand(batch, 1, keys)
    return _SHARED.pack(
        torch.get_num_threads(),
        library.PARALLEL_FOR,
        *(batch, heads, queries, keys, dim, value_dim),
        SCORES.index(x.score),
        *((int(dropout.seed), dropout.threshold) if dropout else (0, 0)),
        x.factor,
        dropout.keep_scale if dropout else 1.0,
        x.starts.data_ptr(),
        x.sources.data_ptr(),
        0 if x.vector is None else x.vector.data_ptr(),
        *(n for t in (key_mask, x.q, x.k, x.v, out, stats) for n in _rows(t)),
    )


def _rows(x: Tensor | None) -> tuple[int, ...]:
    return _ABSENT if x is None else (x.data_ptr(), x.stride(0), x.stride(2))


def _check(finished: bool) -> None:
    if not finished:
        raise MemoryError("The edge-list kernel could not allocate its working memory.")
