"""The cache of causal self-attention."""

import torch
from torch import Tensor

from regard.core.memory import Memory, SelfCache, check_batch
from regard.core.packed import dense

_LEAST_CAPACITY = 32
_BOOKKEEPING = ("positions", "key_mask")


class GrowingCache(SelfCache):
    """Every key and value so far, in buffers that double when they fill."""

    def __init__(self) -> None:
        super().__init__()
        self.length = 0  # Slots in use.
        self._seen: Tensor | int = 0  # Real tokens so far; [batch, 1] once there was padding.
        # The fields of a Memory, each as [batch, head or 1, slot, ...]. No v if it is part of k.
        self._buffers: dict[str, Tensor] = {}
        self._value_dim = 0

    def seen_before(self, x: Tensor) -> Tensor | int:
        if self._buffers:
            check_batch(len(self._buffers["k"]), x)
        return self._seen

    def extend(self, new: Memory) -> Memory:
        k, v = dense(new.k), dense(new.v)
        batch, _, time, _ = k.shape
        fields = {"k": k, **({} if is_part_of(v, k) else {"v": v}), **new.extras}
        if self._buffers:
            check_batch(len(self._buffers["k"]), k)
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
        self._value_dim = v.shape[3]
        return self.read()

    def read(self) -> Memory:
        held = {name: buffer[:, :, : self.length] for name, buffer in self._buffers.items()}
        k = held.pop("k")
        v = held.pop("v") if "v" in held else k[..., : self._value_dim]
        positions, key_mask = (held.pop(n)[:, 0] if n in held else None for n in _BOOKKEEPING)
        return Memory(k, v, key_mask, positions, held)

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

    def _held_bytes(self) -> int:
        kept = [x for name, x in self._buffers.items() if name not in _BOOKKEEPING]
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


def is_part_of(v: Tensor, k: Tensor) -> bool:
    """Whether the values are the keys, or a view of their first channels."""
    if v is k or torch.compiler.is_compiling():
        return v is k
    same_start = v._base is k and v.storage_offset() == k.storage_offset()
    return same_start and v.stride() == k.stride() and v.shape[:3] == k.shape[:3]
