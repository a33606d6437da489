"""The cache of causal self-attention."""

import torch
from torch import Tensor

from regard.core.memory import Cache, Memory, check_batch

_LEAST_CAPACITY = 32


class GrowingCache(Cache):
    """Every key and value so far, in buffers that double when they fill."""

    def __init__(self) -> None:
        self.length = 0  # Slots in use.
        self._seen: Tensor | int = 0  # Real tokens so far; [batch, 1] once there was padding.
        # The fields of a Memory, each as [batch, head or 1, slot, ...]. No v if it is k.
        self._buffers: dict[str, Tensor] = {}

    def seen_before(self, x: Tensor) -> Tensor | int:
        """How many real tokens precede each row of x."""
        if self._buffers:
            check_batch(self._buffers["k"], x)
        return self._seen

    def extend(self, new: Memory) -> Memory:
        """Appends `new`, and returns all that its queries may read."""
        batch, _, time, _ = new.k.shape
        fields = {"k": new.k} if new.v is new.k else {"k": new.k, "v": new.v}
        if self._buffers:
            check_batch(self._buffers["k"], new.k)
        if new.positions is not None:
            fields["positions"] = new.positions.expand(batch, -1)[:, None]
        if new.key_mask is not None:
            fields["key_mask"] = new.key_mask[:, None]
            if self._buffers and "key_mask" not in self._buffers:
                slots = self._buffers["k"].shape[2]
                self._buffers["key_mask"] = new.key_mask.new_ones(batch, 1, slots)
        elif "key_mask" in self._buffers:
            fields["key_mask"] = self._buffers["key_mask"].new_ones(batch, 1, time)

        self._buffers = {name: self._append(name, field) for name, field in fields.items()}
        self.length += time
        self._seen = self._seen + (time if new.key_mask is None else new.key_mask.sum(1, True))
        held = {name: buffer[:, :, : self.length] for name, buffer in self._buffers.items()}
        k = held.pop("k")
        return Memory(k, held.pop("v", k), **{name: x[:, 0] for name, x in held.items()})

    def _select(self, rows: Tensor) -> None:
        for name, buffer in self._buffers.items():
            if buffer.requires_grad:
                self._buffers[name] = buffer[rows]
            else:  # Copy only the slots in use.
                chosen = buffer.new_empty(len(rows), *buffer.shape[1:])
                chosen[:, :, : self.length] = buffer[rows, :, : self.length]
                self._buffers[name] = chosen
        if isinstance(self._seen, Tensor):
            self._seen = self._seen[rows]

    @property
    def nbytes(self) -> int:
        kept = [self._buffers[name] for name in ("k", "v") if name in self._buffers]
        return sum(buffer[:, :, : self._readable()].nbytes for buffer in kept)

    def _readable(self) -> int:
        return self.length

    def _capacity(self, needed: int) -> int:
        return max(2 * self.length, needed, _LEAST_CAPACITY)

    def _append(self, name: str, new: Tensor) -> Tensor:
        held, end = self._buffers.get(name), self.length + new.shape[2]
        if torch.is_grad_enabled():  # Autograd keeps earlier results, which a write would spoil.
            return new.clone() if held is None else torch.cat([held[:, :, : self.length], new], 2)
        buffer = held
        if buffer is None or end > buffer.shape[2]:
            buffer = new.new_empty(*new.shape[:2], self._capacity(end), *new.shape[3:])
            if held is not None:
                buffer[:, :, : self.length] = held[:, :, : self.length]
        buffer[:, :, self.length : end] = new
        return buffer
