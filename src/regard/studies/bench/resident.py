"""The memory that a piece of work adds to a process, the kernels' own included."""

import ctypes
import os
import platform
import re
import sys
from collections.abc import Callable
from pathlib import Path

LINUX = sys.platform == "linux"
_PEAK = Path("/proc/self/clear_refs")
_M_MMAP_THRESHOLD, _MAPPED = -3, 32 * 1024


def measurable() -> bool:
    """It takes Linux to reset a process's peak, and glibc to return what is freed."""
    return LINUX and platform.libc_ver()[0] == "glibc" and os.access(_PEAK, os.W_OK)


def read_bytes(file: str = "/proc/self/status") -> dict[str, int]:
    sizes = re.findall(r"^(\w+):\s+(\d+) kB$", Path(file).read_text(errors="replace"), re.MULTILINE)
    return {name: 1024 * int(size) for name, size in sizes}


def added_resident(work: Callable[[], object]) -> int:
    """How far the resident size rises, apart from code that is read in.

    From here on the allocator hands large blocks back as they are freed, so that the peak is of
    what was in use. That slows it for good: call this in a process that times nothing afterwards.
    """
    ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, _MAPPED)
    rise = watch()
    work()
    return rise()


def watch() -> Callable[[], int]:
    """Hands free memory back, and gives the function that tells the peak's rise since then."""
    ctypes.CDLL(None).malloc_trim(0)
    _PEAK.write_text("5")
    before = read_bytes()

    def rise() -> int:
        after = read_bytes()
        return max(after["VmHWM"] - before["VmRSS"] - (after["RssFile"] - before["RssFile"]), 0)

    return rise
