"""Describes a scan to the kernels, as csrc/scan_call.h lays it out, and calls them."""

import ctypes
import struct
from typing import NamedTuple

import torch
from torch import Tensor

from regard.backends.native import library
from regard.backends.native.pages import prefer_huge_pages
from regard.backends.native.tensors import new_by_token

SPAN = 128  # The tokens from one checkpoint of the state to the next.

_ABSENT = (0,) * 5  # A view is an address and four strides.
_CALL = struct.Struct(f"d {8 + 8 * len(_ABSENT)}q")
_RESULTS = struct.Struct(f"{2 * len(_ABSENT)}q")
_GRADIENTS = struct.Struct(f"{8 * len(_ABSENT)}q")
_Kernel = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_char_p, ctypes.c_char_p)


class Inputs(NamedTuple):
    """The fields of a `Scan`, in float32 and with any strides."""

    q: Tensor
    k: Tensor
    v: Tensor
    log_decay: Tensor | None
    beta: Tensor | None
    state: Tensor | None
    resets: Tensor | None
    scale: float


LEARNED = Inputs._fields.index("resets")  # The fields before it have gradients.


class _Scanner(ctypes.Structure):
    _fields_ = (
        ("call_size", ctypes.c_int64),
        ("span", ctypes.c_int64),
        ("forward", _Kernel),
        ("backward", _Kernel),
    )


def _load() -> dict[str, _Scanner]:
    """The kernels for each instruction set that this processor has."""
    return library.exported(
        "scanner",
        _Scanner,
        lambda scanner: (scanner.call_size, scanner.span) == (_CALL.size, SPAN),
        "Scans will be slower: their kernels were built from another version of regard.",
    )


SCANNERS = _load()


def new_outputs(x: Inputs, learn: bool) -> tuple[Tensor, Tensor, Tensor | None]:
    """The output, the last state and, if backward is to follow, the checkpoints."""
    q = x.q
    batch, heads, time, dim = q.shape
    value_dim = x.v.shape[3]
    spans = (time + SPAN - 1) // SPAN
    return (
        new_by_token(q, batch, heads, time, value_dim),
        q.new_empty(batch, heads, dim, value_dim),
        q.new_empty(batch, heads, spans * dim, value_dim) if learn else None,
    )


def new_gradients(x: Inputs) -> list[Tensor | None]:
    """Each has its heads where its input has them, so that autograd need not copy it."""

    def like(x: Tensor) -> Tensor:
        if x.stride(1) >= x.stride(2):
            return x.new_empty(x.shape)
        batch, heads, time, *dim = x.shape
        return new_by_token(x, *x.shape) if dim else x.new_empty(batch, time, heads).mT

    by_token = (None if t is None else like(t) for t in (x.q, x.k, x.v, x.log_decay, x.beta))
    return [*by_token, None if x.state is None else x.state.new_empty(x.state.shape)]


def forward(x: Inputs, learn: bool) -> tuple[Tensor, Tensor, Tensor | None]:
    out, last, checkpoints = outputs = new_outputs(x, learn)
    prefer_huge_pages(outputs)
    results = _RESULTS.pack(out.data_ptr(), *out.stride(), last.data_ptr(), *last.stride())
    _check(SCANNERS[library.instruction_set].forward(_describe(x, checkpoints), results))
    return outputs


def backward(
    x: Inputs, checkpoints: Tensor, dout: Tensor | None, dlast: Tensor | None
) -> list[Tensor | None]:
    gradients = new_gradients(x)
    prefer_huge_pages(gradients)
    views = _GRADIENTS.pack(*(n for each in (dout, dlast, *gradients) for n in _view(each)))
    _check(SCANNERS[library.instruction_set].backward(_describe(x, checkpoints), views))
    return gradients


def _describe(x: Inputs, checkpoints: Tensor | None) -> bytes:
    q, k, v, g, beta, state, resets, scale = x
    return _CALL.pack(
        scale,
        *q.shape,
        v.shape[3],
        g is not None and g.shape[3] != 1,
        torch.get_num_threads(),
        library.PARALLEL_FOR,
        *_view(q),
        *_view(k),
        *_view(v),
        *_view(g),
        *_view(beta),
        *_view(state),
        *(_ABSENT if resets is None else _view(resets[:, None].expand(q.shape[:3]))),
        *_view(checkpoints),
    )


def _view(x: Tensor | None) -> tuple[int, ...]:
    return _ABSENT if x is None else (x.data_ptr(), *x.stride(), 0)[:5]


def _check(finished: bool) -> None:
    if not finished:
        raise MemoryError("The scan kernel could not allocate its working memory.")
