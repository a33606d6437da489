"""The cache of a recurrent mixer."""

from torch import Tensor

from regard.core.memory import Memory, SelfCache
from regard.core.packed import dense


class StateCache(SelfCache):
    """Holds no keys. The mixer keeps its state, and its convolutions' last inputs, in `state`."""

    length = 0

    def __init__(self) -> None:
        super().__init__()
        self.tokens = 0  # So far, with any padding.
        # Only while `record` listens: the state if each token's value were one-hot at its index.
        self.trace: Tensor | None = None

    def extend(self, new: Memory) -> Memory:
        k = dense(new.k)
        real = k.shape[2] if new.key_mask is None else new.key_mask.sum(1, keepdim=True)
        self._seen, self._batch = self.seen_before(k) + real, len(k)
        self.tokens += k.shape[2]
        return new

    def read(self) -> Memory:
        raise TypeError("A state has no keys to read.")

    def _select(self, rows: Tensor) -> None:
        super()._select(rows)
        if self.trace is not None:
            self.trace = self.trace[rows]

    def _held_bytes(self) -> int:
        return 0
