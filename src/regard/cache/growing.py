"""The cache of causal self-attention."""

import torch
from torch import Tensor

from regard.cache.buffer import Buffer
from regard.core.memory import Memory, SelfCache
from regard.core.packed import Stored, dense


class GrowingCache(SelfCache):
    """Every key and value so far, in buffers that double when they fill.

    A subclass keeps keys and values in another way with `_write` and `_stored`, and drops or
    packs them with `_shrink`.
    """

    _uncounted: tuple[str, ...] = ("positions", "key_mask")  # Bookkeeping, left out of `nbytes`.
    _most: int | None = None  # The slots at which the buffers stop doubling.

    def __init__(self) -> None:
        super().__init__()
        self.length = 0  # Slots in use.
        self._buffers: dict[str, Buffer] = {}  # The fields of a Memory, by name.
        self._shared: int | None = None  # If the values are the keys' first channels: how many.

    def extend(self, new: Memory) -> Memory:
        k, v = dense(new.k), dense(new.v)
        batch, _, time, _ = k.shape
        seen = self.seen_before(k)
        if self._batch is None:
            self._batch, self._shared = batch, v.shape[3] if _is_part_of(v, k) else None

        self._write({"k": k, "v": v} if self._shared is None else {"k": k})
        for name, extra in new.extras.items():
            self._append(name, extra)
        if new.positions is not None:
            self._append("positions", new.positions.expand(batch, -1)[:, None])
        if new.key_mask is not None:
            if "key_mask" not in self._buffers:
                self._append("key_mask", new.key_mask.new_ones(batch, 1, self.length))
            self._append("key_mask", new.key_mask[:, None])
        elif "key_mask" in self._buffers:
            self._append("key_mask", k.new_ones(batch, 1, time, dtype=torch.bool))
        self.length += time
        self._seen = seen + (time if new.key_mask is None else new.key_mask.sum(1, True))

        memory = self.read()
        self._shrink()  # `memory` keeps what this call's queries still need.
        return memory

    def read(self) -> Memory:
        k = self._stored("k")
        v = self._stored("v") if self._shared is None else self._stored("k", self._shared)
        held = {name: x.held for name, x in self._buffers.items() if name not in ("k", "v")}
        key_mask, positions = (
            held.pop(name)[:, 0] if name in held else None for name in ("key_mask", "positions")
        )
        return Memory(k, v, key_mask, positions, held)

    def _write(self, tensors: dict[str, Tensor]) -> None:
        """Stores the keys, and the values if they are not part of them, from slot `length` on."""
        for name, new in tensors.items():
            self._append(name, new)

    def _stored(self, name: str, channels: int | None = None) -> Stored:
        """The keys or values, or their first channels."""
        held = self._buffers[name].held
        return held if channels is None else held[..., :channels]

    def _shrink(self) -> None:
        """Runs after each append. What `read` returned before it must stay as it was."""

    def _append(self, name: str, new: Tensor) -> None:
        if name not in self._buffers:
            self._buffers[name] = Buffer(new, self._most)
        self._buffers[name].append(new)

    def _keep(self, slots: Tensor) -> None:
        """Drops all but `slots`, [batch, 1, slot], from the buffers."""
        for buffer in self._buffers.values():
            buffer.keep(slots)
        self.length = slots.shape[2]

    def _select(self, rows: Tensor) -> None:
        for buffer in self._buffers.values():
            buffer.select(rows)
        super()._select(rows)

    def _held_bytes(self) -> int:
        counted = [x.held for name, x in self._buffers.items() if name not in self._uncounted]
        return sum(held[:, :, : self._readable()].nbytes for held in counted)

    def _readable(self) -> int:
        return self.length


def _is_part_of(v: Tensor, k: Tensor) -> bool:
    """Whether the values are the keys, or a view of their first channels."""
    if v is k or torch.compiler.is_compiling():
        return v is k
    # In inference mode a view does not know its base.
    is_view = v.untyped_storage() is k.untyped_storage() if v.is_inference() else v._base is k
    same_start = is_view and v.storage_offset() == k.storage_offset()
    return same_start and v.stride() == k.stride() and v.shape[:3] == k.shape[:3]
