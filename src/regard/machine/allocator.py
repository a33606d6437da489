"""Tuning the C library's allocator for steps that repeat."""

import ctypes
import functools
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@functools.cache
def keep_freed_memory() -> None:
    """Has glibc keep up to 512 MB for the next tensors, for the rest of this process.

    By default it hands a step's memory back to the system, and faults each page of it in again at
    the next step. In a virtual machine that can take as long as the arithmetic.
    """
    tuned = any(name.startswith(("MALLOC_", "GLIBC_TUNABLES")) for name in os.environ)
    if platform.libc_ver()[0] == "glibc" and not tuned:
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)  # The most that it allows.
        libc.mallopt(_M_TRIM_THRESHOLD, 512 << 20)
