"""The cache that rounds all but its newest keys and values."""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from regard.cache.blocks import BlockCache
from regard.cache.buffer import Buffer
from regard.cache.rounding import quantize
from regard.cache.slots import slots_of
from regard.core.packed import GROUP, Quantized, Stored


class QuantizedCache(BlockCache):
    """Tokens are rounded 32 at a time, once `exact` newer ones follow them, and never again.

    Rounding comes after a call has read the cache, so a call sees its own tokens exactly.
    """

    def __init__(self, bits: int, exact: int, horizon: int | None, pinned: int) -> None:
        super().__init__(GROUP, horizon, pinned)
        self.bits, self.exact = bits, exact
        self._tokens: dict[str, _Tokens] = {}

    def _write(self, tensors: dict[str, Tensor]) -> None:
        for name, new in tensors.items():
            if name not in self._tokens:
                self._tokens[name] = _Tokens(new, self.bits, name == "k", self.exact + GROUP)
            self._tokens[name].append(new)

    def _stored(self, name: str, channels: int | None = None) -> Stored:
        return self._tokens[name].stored(channels)

    def _shrink(self) -> None:
        keys = self._tokens["k"]
        first, count = keys.rounded, (keys.newest.length - self.exact) // GROUP * GROUP
        if count <= 0:
            return
        if "key_mask" in self._buffers:
            real = self._buffers["key_mask"].held[:, :, first : first + count]
        else:
            real = keys.newest.held.new_ones(1, 1, count, dtype=torch.bool)
        for tokens in self._tokens.values():
            tokens.round(real)
        if (kept := self._drop_blocks(keys.rounded // GROUP)) is not None:
            for tokens in self._tokens.values():
                tokens.keep(kept)

    def _select(self, rows: Tensor) -> None:
        for tokens in self._tokens.values():
            tokens.select(rows)
        super()._select(rows)

    def _held_bytes(self) -> int:
        return sum(tokens.nbytes for tokens in self._tokens.values()) + super()._held_bytes()


class _Tokens:
    """Keys or values: the rounded ones, and then the newest."""

    def __init__(self, like: Tensor, bits: int, along_time: bool, most: int) -> None:
        self.bits, self.along_time = bits, along_time
        self.newest = Buffer(like, most)
        self._old: list[Buffer] = []  # Codes, steps and minima.
        # Zeros that pass the rounded tokens' gradients straight through, while there are any.
        self._through: Tensor | None = None

    @property
    def rounded(self) -> int:
        return self._old[0].length if self._old else 0

    @property
    def nbytes(self) -> int:
        return sum(buffer.held.nbytes for buffer in (self.newest, *self._old))

    def append(self, new: Tensor) -> None:
        self.newest.append(new)
        if not torch.is_grad_enabled():
            self._through = None

    def stored(self, channels: int | None) -> Stored:
        newest = self.newest.held[..., :channels]
        if not self.rounded:
            return newest
        codes, step, minimum = (buffer.held for buffer in self._old)
        if channels is not None:  # Only keys are read in part, and each channel has its own step.
            codes = codes[..., : math.ceil(channels * self.bits / 8)]
            step, minimum = step[..., :channels], minimum[..., :channels]
        form = Quantized(codes, step, minimum, newest, self.bits, self.along_time)
        if not torch.is_grad_enabled():
            return form
        if self._through is None:
            return form.dense
        return form.dense + pad(self._through[..., :channels], (0, 0, 0, self.newest.length))

    def round(self, real: Tensor) -> None:
        """Rounds the oldest of the newest: as many as `real`, [batch or 1, 1, token], has."""
        x = self.newest.take(real.shape[2])
        if torch.is_grad_enabled():
            zeros = pad((x - x.detach()).where(real[..., None], 0), (0, 0, self.rounded, 0))
            earlier = 0 if self._through is None else pad(self._through, (0, 0, 0, x.shape[2]))
            self._through = earlier + zeros
        parts = quantize(x, real, self.bits, self.along_time)
        self._old = self._old or [Buffer(part) for part in parts]
        for buffer, part in zip(self._old, parts, strict=True):
            buffer.append(part)

    def keep(self, groups: Tensor) -> None:
        """Drops the rounded tokens outside these groups of 32, [batch, group]."""
        slots, (codes, *ranges) = slots_of(groups, GROUP), self._old
        codes.keep(slots)
        for buffer in ranges:
            buffer.keep(groups[:, None] if self.along_time else slots)
        if self._through is not None:
            self._through = self._through.take_along_dim(slots[..., None], dim=2)

    def select(self, rows: Tensor) -> None:
        for buffer in (self.newest, *self._old):
            buffer.select(rows)
        if self._through is not None:
            self._through = self._through[rows]
