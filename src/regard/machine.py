"""The machine: its memory and allocator, and what a timing was measured on."""

import ctypes
import functools
import importlib.metadata
import os
import platform
import re
from collections.abc import Iterator
from pathlib import Path

import torch

from regard.results import Machine

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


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


def physical_memory() -> int | None:
    """In bytes, where the system tells. In a container or a batch job, its limit."""
    try:
        return min([os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), *_group_limits()])
    except (AttributeError, ValueError, OSError):
        return None


def _group_limits() -> Iterator[int]:
    """Of this process's control group and those above it, in either version of Linux's."""
    for line in _read(_OWN_GROUPS).splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            place = Path(group.lstrip("/"))
            limits = (_read(_GROUPS / controllers / p / name) for p in (place, *place.parents))
            yield from (int(limit) for limit in limits if limit.isdecimal())


def _read(path: Path) -> str:
    try:
        return path.read_text("utf-8").strip()
    except OSError:
        return ""


def memory_of(device: torch.device) -> int | None:
    if device.type == "cuda":
        return int(torch.cuda.get_device_properties(device).total_memory)
    return physical_memory()


def describe_machine(device: torch.device | None = None) -> Machine:
    on_gpu = device is not None and device.type == "cuda"
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return Machine(
        processor=named[1] if named else platform.processor() or platform.machine(),
        threads=torch.get_num_threads(),
        device=f"{device} ({torch.cuda.get_device_name(device)})" if on_gpu else "cpu",
        torch=str(torch.__version__),
        regard=importlib.metadata.version("regard"),
    )
