"""A call's tensors and forms, as the tuples that the Triton kernels take.

Triton compiles a kernel for each pattern of Nones and constants in them. Triton 3.6 loses the
constants in a nested tuple unless the outer one ends with a constant, so each of these does.
"""

import functools
import math
from typing import Any, NamedTuple

import torch
import triton.language as tl
from torch import Tensor

from regard.backends.blocks import in_two
from regard.backends.native.launch import Inputs
from regard.core.counted import end_together
from regard.core.dropout import Dropout

_FEW_SPANS = 4  # Up to this many are unrolled.
_constant = functools.lru_cache(maxsize=None, typed=True)(tl.constexpr)


class View(NamedTuple):
    """A tensor of four axes, with its strides. An axis of one element has a stride of 0."""

    pointer: Tensor
    batch: int
    head: int
    row: int
    column: int
    width: Any = 0  # The size of the last axis, where a kernel needs it.
    padded: Any = 0  # For vectors: the power of two that holds them.


class Forms(NamedTuple):
    """The fields of `Inputs`, and then constants that follow from them."""

    scale: float
    cap: float | None
    shift: float | None
    stride: int | None
    keep_scale: float | None
    ranges: View | None
    spans: View | None
    key_mask: View | None
    mask: View | None
    bias: View | None
    slopes: View | None
    by_query: View | None
    by_key: View | None
    of_query: View | None
    of_key: View | None
    query_positions: View | None  # None if they count up to the last key's.
    key_positions: View | None
    few_spans: Any
    always_masked: Any  # No tile is known to be wholly in sight.
    aligned: Any  # The keys are a multiple of 16, which lets a dense mask be read in vectors.
    grouped: Any
    # Scores keep their own unit, and a row's peak and sum stay apart. That takes two more
    # operations for each pair, and serves float32's precision and a bias as low as -3e38.
    exact: Any
    unit: Any
    precision: Any


class Learned(NamedTuple):
    """Where the gradients of the forms go. A table's `width` is its number of rows."""

    bias: View | None
    by_query: View | None
    by_key: View | None
    of_query: View | None
    of_key: View | None
    last: Any = None


def view(x: Tensor, width: Any = 0, padded: Any = 0) -> View:
    (b, h, r, c), (batch, head, row, column) = x.shape, x.stride()
    return View(x, batch * (b > 1), head * (h > 1), row * (r > 1), column * (c > 1), width, padded)


def vectors(x: Tensor) -> View:
    width = x.shape[3]
    return view(_dense_rows(x), _constant(width), _constant(padded(width)))


def padded(width: int) -> int:
    return max(1 << (width - 1).bit_length(), 16)


def forms_of(x: Inputs) -> Forms:
    dense = x.mask is not None or x.bias is not None
    exact = x.q.dtype == torch.float32 or x.bias is not None
    spans = 0 if x.spans is None else x.spans.shape[3] // 2
    placed = x.key_positions is not None and not end_together(x.query_positions, x.key_positions)
    tf32 = x.q.dtype != torch.float32 or torch.backends.cuda.matmul.fp32_precision == "tf32"
    return Forms(
        x.scale,
        x.cap,
        x.shift,
        min(x.stride, 2**30) if x.stride > 1 else None,
        None if x.seed is None else Dropout(x.dropout, x.seed).keep_scale,
        None if x.ranges is None else view(x.ranges[:, None]),
        None if x.spans is None else view(x.spans, 2 * spans),
        _by_token(x.key_mask),
        None if x.mask is None else view(x.mask),
        None if x.bias is None else view(x.bias),
        None if x.slopes is None else View(x.slopes, 0, x.slopes.stride(0), 0, 0),
        _table(x.by_query),
        _table(x.by_key),
        _in_two(x.of_query),
        _in_two(x.of_key),
        _by_token(x.query_positions if placed else None),
        _by_token(x.key_positions if placed else None),
        _constant(spans if spans <= _FEW_SPANS else 0),
        _constant(dense or x.stride > 1),
        _constant(dense and x.k.shape[2] % 16 == 0),
        _constant(x.q.shape[1] > x.k.shape[1]),
        _constant(exact),
        _constant(1.0 if exact else math.log2(math.e)),
        _constant("tf32" if tf32 else "tf32x3"),
    )


def sizes_of(x: Inputs) -> tuple[int, ...]:
    """heads, group, queries, keys, ahead, seed and threshold. None of them is compiled in."""
    (_, heads, queries, _), (_, kv_heads, keys, _) = x.q.shape, x.k.shape
    seed = threshold = 0
    if x.seed is not None:  # It is on the CPU.
        seed, threshold = int(x.seed), Dropout(x.dropout, x.seed).threshold
    ahead = keys - queries if x.causal else keys
    return heads, heads // kv_heads, queries, keys, ahead, _signed(seed), _signed(threshold)


def _signed(bits: int) -> int:
    """Triton would compile again for a number that needs a wider type."""
    return (bits + 2**31) % 2**32 - 2**31


def _dense_rows(x: Tensor) -> Tensor:
    """Within a tile, offsets have 32 bits."""
    return x if x.stride(3) == 1 and x.stride(2) < 2**23 else x.contiguous()


def _by_token(x: Tensor | None) -> View | None:
    return None if x is None else View(x, x.stride(0) * (len(x) > 1), 0, x.stride(1), 0)


def _table(x: Tensor | None) -> View | None:
    return None if x is None else view(_dense_rows(x), x.shape[3])


def _in_two(x: Tensor | None) -> View | None:
    return None if x is None else view(torch.stack(in_two(x), dim=2).mT)
