"""Huge pages for large results.

A large tensor is fresh from the system, and a fault for each small page of it can cost as much as
the kernel that fills it.
"""

import ctypes
import mmap
from collections.abc import Iterable

from torch import Tensor

_HUGE = 2 << 20
_ADVICE: int | None = getattr(mmap, "MADV_HUGEPAGE", None)  # Only Linux has it.
_LIBC = None if _ADVICE is None else ctypes.CDLL(None)


def prefer_huge_pages(fresh: Iterable[Tensor | None]) -> None:
    """For dense tensors that nothing has written yet. It is advice, which the system may ignore."""
    for x in fresh:
        if _LIBC is not None and x is not None and x.nbytes >= 2 * _HUGE:
            first, last = -(-x.data_ptr() // _HUGE), (x.data_ptr() + x.nbytes) // _HUGE
            size = ctypes.c_size_t((last - first) * _HUGE)
            _LIBC.madvise(ctypes.c_void_p(first * _HUGE), size, _ADVICE)
