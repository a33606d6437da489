"""The shape of each kernel's tiles. Each spills few registers or none, as compiled for an H100."""

from typing import NamedTuple

import torch

from regard.backends import cuda
from regard.backends.native.launch import Inputs

_AMPLE_MEMORY = 200_000  # Bytes of shared memory for a program. An H100 has 227 kB.


class Shape(NamedTuple):
    queries: int
    keys: int
    warps: int
    stages: int


class Shapes(NamedTuple):
    forward: Shape
    of_queries: Shape  # Its queries are a multiple of the next one's.
    of_keys: Shape
    step: Shape


def _shapes(*each: tuple[int, int, int, int]) -> Shapes:
    return Shapes(*(Shape(*shape) for shape in each))


_NARROW = _shapes((128, 64, 4, 3), (128, 64, 4, 3), (64, 64, 4, 3), (16, 64, 4, 3))
_WIDE = _shapes((128, 64, 8, 3), (128, 64, 8, 3), (64, 128, 8, 3), (16, 64, 4, 3))
# A table's gradient holds two more numbers for each pair.
_NARROW_TABLE = _shapes((64, 64, 4, 3), (64, 32, 4, 3), (32, 64, 4, 3), (16, 64, 4, 3))
_WIDE_TABLE = _shapes((128, 64, 8, 3), (128, 32, 8, 3), (32, 128, 8, 3), (16, 64, 4, 3))
_MODEST = _shapes((64, 32, 4, 2), (64, 32, 4, 2), (32, 64, 4, 2), (16, 32, 4, 2))
_LEAST = _shapes((32, 32, 4, 1), (32, 32, 4, 1), (32, 32, 4, 1), (16, 32, 4, 1))


def shapes_for(x: Inputs) -> Shapes:
    width = max(x.q.shape[3], x.v.shape[3])
    ample = cuda.card(x.q.device).shared_memory >= _AMPLE_MEMORY
    if x.q.dtype == torch.float32:
        return _MODEST if width <= 64 and ample else _LEAST
    if width > 128:
        return _MODEST if ample else _LEAST
    if not ample or x.mask is not None or x.bias is not None:
        return _MODEST
    if x.by_query is not None or x.by_key is not None:
        return _NARROW_TABLE if width <= 64 else _WIDE_TABLE
    return _NARROW if width <= 64 and x.seed is None else _WIDE
