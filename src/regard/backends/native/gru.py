"""The GRU kernel's two operators. They take the tensors of `Gru` in csrc/gru.h, in its order."""

import struct
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from regard.backends.native import library
from regard.backends.native.pages import prefer_huge_pages
from regard.backends.native.registration import define
from regard.backends.native.tensors import ABSENT

_GIVEN = (
    "Tensor inputs, Tensor first, Tensor weight, Tensor bias, Tensor? query_weight, "
    "Tensor? context_weight, Tensor? keys, Tensor? values, Tensor? vector, Tensor? key_mask"
)
_FOUND = "Tensor states, Tensor contexts, Tensor weights, Tensor kept"
_TENSORS = 22
_JOB = struct.Struct(f"8q {4 * _TENSORS}q")
_KERNELS = library.passes(
    "gru", _JOB.size, "GRUs will be slower: their kernel was built from another version of regard."
)


def is_built() -> bool:
    return bool(_KERNELS) and not library.MISSING


def _sizes(given: Sequence[Any]) -> tuple[int, ...]:
    """batch, time, dim, key_count, query_dim and value_dim"""
    inputs, weight, keys, values = given[0], given[2], given[6], given[7]
    of_source = (0, 0, 0) if keys is None else (*keys.shape[1:], values.shape[2])
    return *inputs.shape[:2], weight.shape[1], *of_source


def _check(given: Sequence[Any]) -> None:
    """The kernel trusts these shapes."""
    batch, time, dim, keys, hidden, width = _sizes(given)
    shapes = [(batch, time, 3 * dim), (batch, dim), (3 * dim, dim), (3 * dim,)]
    if given[6] is not None:
        shapes += (hidden, dim), (3 * dim, width), (batch, keys, hidden), (batch, keys, width)
        shapes += (hidden,), (batch, keys)
    found = [tuple(x.shape) for x in given if x is not None]
    if found != shapes or any(0 in shape for shape in shapes):
        raise ValueError(f"The GRU's tensors must have shapes {shapes}, none empty, not {found}.")


def _new_results(*arguments: Any) -> list[Tensor]:
    batch, time, dim, keys, hidden, width = _sizes(arguments)
    widths = dim, width, keys, 4 * dim + hidden if arguments[-1] else 0
    return [arguments[0].new_empty(batch, time, n) for n in widths]


def _new_gradients(*arguments: Any) -> list[Tensor]:
    batch, time, dim, keys, hidden, width = _sizes(arguments)
    of_cell = (time, 3 * dim), (time, 3 * dim + hidden), (dim,)
    of_source = (keys, hidden), (keys, width), (hidden,)
    return [arguments[0].new_empty(batch, *shape) for shape in (*of_cell, *of_source)]


def _forward(*arguments: Any) -> list[Tensor]:
    _check(given := arguments[:-1])
    prefer_huge_pages(results := _new_results(*arguments))
    _launch(_KERNELS[library.instruction_set].forward, [*given, *results])
    return results


def _backward(*arguments: Any) -> list[Tensor]:
    prefer_huge_pages(gradients := _new_gradients(*arguments))
    _launch(_KERNELS[library.instruction_set].backward, [*arguments, *gradients])
    return gradients


def _launch(kernel: Any, tensors: Sequence[Tensor | None]) -> None:
    fields = [torch.get_num_threads(), library.PARALLEL_FOR, *_sizes(tensors)]
    rows = [x if x is None or x.stride(-1) == 1 else x.contiguous() for x in tensors]
    for x in rows:
        if x is None or not x.numel():
            fields += ABSENT
        else:
            fields += x.data_ptr(), *x.stride()[:-1], *ABSENT[x.ndim :]
    if not kernel(_JOB.pack(*fields, *ABSENT * (_TENSORS - len(rows)))):
        raise MemoryError("The GRU kernel could not allocate its working memory.")


forward = define(f"gru({_GIVEN}, bool keep) -> Tensor[]", _forward, _new_results)
backward = define(
    f"gru_backward({_GIVEN}, {_FOUND}, Tensor? dstates, Tensor? dcontexts) -> Tensor[]",
    _backward,
    _new_gradients,
)
