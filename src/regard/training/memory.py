"""The peak of live tensors during a piece of work."""

import weakref
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


class PeakMemory(TorchDispatchMode):
    """Counts the storage that operators allocate, until it is freed.

    Unlike a process's resident size, this is the same on every run, and owes nothing to the
    models that were trained before.
    """

    only_counts_memory = True  # So the kernels run under it that run without it.

    def __init__(self) -> None:
        super().__init__()
        self.peak = self._live = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        results = func(*args, **(kwargs or {}))
        known = {id(storage) for storage in _storages((args, kwargs))}
        for storage in _storages(results):
            if id(storage) not in known:
                known.add(id(storage))
                self._live += storage.nbytes()
                weakref.finalize(storage, self._free, storage.nbytes())
        self.peak = max(self.peak, self._live)
        return results

    def _free(self, size: int) -> None:
        self._live -= size


def _storages(tree: Any) -> list[torch.UntypedStorage]:
    tensors = (x for x in tree_leaves(tree) if isinstance(x, torch.Tensor))
    parts = (
        part for x in tensors for part in ((x._indices(), x._values()) if x.is_sparse else [x])
    )
    return [part.untyped_storage() for part in parts]
