"""Launching the kernels that only eager float32 code reaches, and telling when it may."""

import struct
from collections.abc import Callable

import torch
from torch import Tensor
from torch.utils._python_dispatch import _get_current_dispatch_mode_stack

from regard.backends.native import library
from regard.backends.native.tensors import count_modes, is_jit_tracing, is_ordinary
from regard.core.call import traced_by_functorch


def applier(function: type[torch.autograd.Function]) -> Callable[..., Tensor]:
    """Its `apply` for tensors that a kernel `takes`, without the search for torch.func's."""
    return super(torch.autograd.Function, function).apply  # type: ignore[misc]


def _modes_need_operators() -> bool:
    modes = _get_current_dispatch_mode_stack()
    return not all(getattr(mode, "only_counts_memory", False) for mode in modes)


class Kernel:
    """A `Runner` of csrc/export.h. `layout` is the struct format of its job, after the threads."""

    def __init__(self, name: str, layout: str) -> None:
        self._name, self._job = name, struct.Struct(f"2q {layout}")
        self.runners = library.runners(name, self._job.size)

    def takes(self, *tensors: Tensor | None) -> bool:
        """Whether they are ordinary float32 on the CPU, and nothing traces their use."""
        if torch.compiler.is_compiling() or not self.runners:
            return False
        for x in tensors:
            if x is not None and not is_ordinary(x):
                return False
        return not (
            (count_modes() and _modes_need_operators()) or is_jit_tracing() or traced_by_functorch()
        )

    def __call__(self, *fields: float) -> None:
        job = self._job.pack(torch.get_num_threads(), library.PARALLEL_FOR, *fields)
        if not self.runners[library.instruction_set](job):
            raise MemoryError(f"The {self._name} kernel could not allocate its working memory.")
