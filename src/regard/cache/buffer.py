"""A tensor that grows along its third axis without being copied at every step."""

import torch
from torch import Tensor

from regard.core.call import traced_by_functorch

_LEAST_CAPACITY = 32


def writable(x: Tensor) -> Tensor:
    """A tensor made in inference mode can be written to only there."""
    if torch.compiler.is_compiling() or torch.is_inference_mode_enabled():
        return x
    return x.clone() if x.is_inference() else x


class Buffer:
    """[batch, head, slot, ...], with room that doubles when it fills, but not beyond `most`.

    No method writes to a slot that `held` has handed out.
    """

    def __init__(self, like: Tensor, most: int | None = None) -> None:
        self._data = like.new_empty(*like.shape[:2], 0, *like.shape[3:])
        self._most = most
        self.length = 0

    @property
    def held(self) -> Tensor:
        return self._data.narrow(2, 0, self.length)

    def append(self, new: Tensor) -> None:
        end = self.length + new.shape[2]
        if torch.is_grad_enabled():  # Autograd keeps earlier results, which a write would spoil.
            self._data = torch.cat([self.held, new], 2) if self.length else new.clone()
        elif end > self.length:
            if end > self._data.shape[2]:
                room = max(2 * self.length, _LEAST_CAPACITY)
                self._move(self.held, max(end, min(room, self._most or room)))
            self._data = writable(self._data)
            self._data.narrow(2, self.length, end - self.length).copy_(new)
        self.length = end

    def select(self, rows: Tensor) -> None:
        if self._data.requires_grad or torch.compiler.is_compiling() or traced_by_functorch():
            self._data = self._data[rows]
            return
        # Copy only the slots in use, and only once. index_select takes no negative rows.
        held, rows = self.held, torch.arange(len(self._data), device=self._data.device)[rows]
        self._data = held.new_empty(len(rows), *self._data.shape[1:])
        torch.index_select(held, 0, rows, out=self.held)

    def keep(self, slots: Tensor) -> None:
        """Drops all but `slots`, which is [batch, head or 1, slot]."""
        index = slots if self._data.ndim == 3 else slots[..., None]
        self._data, self.length = self._data.take_along_dim(index, dim=2), slots.shape[2]

    def take(self, count: int) -> Tensor:
        """Removes the first slots, and returns them."""
        held = self.held
        self._data, self.length = held[:, :, count:].clone(), self.length - count
        return held[:, :, :count]

    def _move(self, held: Tensor, capacity: int) -> None:
        self._data = held.new_empty(*held.shape[:2], capacity, *held.shape[3:])
        self._data[:, :, : self.length] = held
