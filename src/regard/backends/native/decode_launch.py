"""Describes one step to the decode kernel, as csrc/decode_step.h lays it out, and calls it.

A step takes microseconds, so the description is packed in one go: ctypes fields are slow to set.
"""

import struct

import torch
from torch import Tensor

from regard.backends.native import library
from regard.core.packed import Paged, Stored

NUMBERS = {torch.float32: 0, torch.bfloat16: 1, torch.float16: 2}

_ABSENT = (0,) * 5  # A view is an address and four strides.
_UNPAGED = (0, *_ABSENT)
_UNPLACED = (0, *_ABSENT * 2)
_UNCODED = (0, 0, 0, *_ABSENT * 3)
_STORED = 1 + len(_ABSENT + _UNPAGED + _UNCODED)
_STEP = struct.Struct(f"2d {11 + 6 * len(_ABSENT) + 2 * _STORED}q")
DECODERS = library.runners("decoder", _STEP.size)


def new_outputs(q: Tensor, value_dim: int, wants_lse: bool) -> list[Tensor]:
    batch, heads, _, _ = q.shape
    out = q.new_empty((batch, heads, 1, value_dim))
    return [out, q.new_empty(batch, heads, 1)] if wants_lse else [out]


def step(
    q: Tensor,
    k: Stored,
    v: Stored,
    mask: Tensor | None,
    bias: Tensor | None,
    sinks: Tensor | None,
    scale: float,
    cap: float,
    wants_lse: bool,
    positions: tuple[Tensor, Tensor] | None = None,
) -> list[Tensor]:
    """The output, and the lse if wanted. Tensors have four axes; floats but k and v are float32.

    With the `positions` of the query and the keys, as in `Sight`, `bias` is a `ByOffset` table.
    """
    batch, heads, _, dim = q.shape
    _, kv_heads, keys, value_dim = v.shape
    outputs = new_outputs(q, value_dim, wants_lse)
    copies: list[Tensor] = []
    described = _STEP.pack(
        scale,
        cap,
        batch,
        heads,
        kv_heads,
        keys,
        dim,
        value_dim,
        torch.get_num_threads(),
        library.PARALLEL_FOR,
        outputs[0].data_ptr(),
        outputs[1].data_ptr() if wants_lse else 0,
        *_rows(q, copies),
        *(_ABSENT if mask is None else _broadcast(mask)),
        *(_ABSENT if bias is None else _broadcast(bias)),
        *(_ABSENT if sinks is None else _broadcast(sinks)),
        *_stored(k, copies),
        *_stored(v, copies),
        *(_UNPLACED if bias is None or positions is None else _placed(bias, *positions)),
    )
    if not DECODERS[library.instruction_set](described):
        raise MemoryError("The decode kernel could not allocate its working memory.")
    return outputs


def _placed(table: Tensor, *positions: Tensor) -> list[int]:
    fields = [table.shape[3] // 2]
    for x in positions:
        batch, token = x.stride()
        fields += x.data_ptr(), batch * (x.shape[0] > 1), 0, 0, token
    return fields


def _stored(x: Stored, copies: list[Tensor]) -> tuple[int, ...]:
    number = NUMBERS[x.dtype]
    if isinstance(x, Tensor):
        return number, *_rows(x, copies), *_UNPAGED, *_UNCODED
    if isinstance(x, Paged):
        if (table := x.table).dtype != torch.int32 or table.stride(1) != 1:
            copies.append(table := table.int().contiguous())
        pages = x.pool.shape[2], table.data_ptr(), table.stride(0), 0, 0, 1
        return number, *_rows(x.pool, copies), *pages, *_UNCODED
    copies += (floats := [x.step.float(), x.minimum.float()])
    views = [field for part in (x.codes, *floats) for field in _rows(part, copies)]
    coding = x.codes.shape[2], x.bits, x.along_time
    return number, *_rows(x.exact, copies), *_UNPAGED, *coding, *views


def _rows(x: Tensor, copies: list[Tensor]) -> tuple[int, ...]:
    """Any strides will do but the last. `copies` keeps a copy alive until the kernel has run."""
    strides = x.stride()
    if strides[3] != 1:
        copies.append(x := x.contiguous())
        strides = x.stride()
    return x.data_ptr(), *strides


def _broadcast(x: Tensor) -> tuple[int, ...]:
    (b, h, _, c), (batch, head, _, column) = x.shape, x.stride()
    return x.data_ptr(), batch * (b > 1), head * (h > 1), 0, column * (c > 1)
