"""Matrices as base64 text, which `assets/scripts/store.js` decodes when a view asks for one."""

import base64
import math

import torch
from markupsafe import Markup
from torch import Tensor

_LARGEST_CODE = {16: 32767, 8: 127}
_TYPES = {32: "<f4", 16: "<i2", 8: "i1"}


class Blocks:
    """The page's matrices, in order.

    With 32 bits a block holds floats. With fewer it holds each row's largest magnitude as a float,
    and then whole numbers that are fractions of it. The least whole number stands for -inf.
    """

    def __init__(self) -> None:
        self._elements: list[str] = []

    def add(self, stack: Tensor, bits: int) -> list[int]:
        """Store each matrix of [matrix, row, column], and return their places."""
        first = len(self._elements)
        for matrix in stack.detach().float():
            # Whole numbers cannot say that a model has diverged.
            kept = bits if matrix.numel() and matrix.max() < math.inf else 32
            if kept == 32:
                data = _bytes(matrix, 32)
            else:
                peaks, codes = _quantize(matrix, kept)
                data = _bytes(peaks, 32) + _bytes(codes, kept)
            self._elements.append(
                f'<script type="text/plain" data-rows="{matrix.shape[0]}" '
                f'data-columns="{matrix.shape[1]}" data-bits="{kept}">'
                f"{base64.b64encode(data).decode()}</script>"
            )
        return list(range(first, len(self._elements)))

    def markup(self) -> Markup:
        return Markup("\n".join(self._elements))


def size(stack: Tensor, bits: int) -> int:
    """The characters that `Blocks.add` would spend on the numbers."""
    peaks = 0 if bits == 32 else 4 * math.prod(stack.shape[:-1])
    return (stack.numel() * bits // 8 + peaks) * 4 // 3


def in_16_bits(stack: Tensor) -> Tensor:
    """What the page reads back from finite numbers stored in 16 bits."""
    peaks, codes = _quantize(stack, 16)
    return peaks * codes / _LARGEST_CODE[16]


def _quantize(values: Tensor, bits: int) -> tuple[Tensor, Tensor]:
    masked = values.isneginf()
    values = values.masked_fill(masked, 0)
    peaks = values.abs().amax(-1, keepdim=True)
    fractions = values / peaks.clamp_min(torch.finfo(peaks.dtype).tiny)
    if bits == 8:  # Square roots keep small numbers apart in a row that has one large one.
        fractions = fractions.sign() * fractions.abs().sqrt()
    largest = _LARGEST_CODE[bits]
    return peaks, (fractions * largest).round().masked_fill(masked, -largest - 1)


def _bytes(values: Tensor, bits: int) -> bytes:
    return values.numpy().astype(_TYPES[bits]).tobytes()
