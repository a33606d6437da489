"""How much memory this process may use."""

import os
from collections.abc import Iterator
from pathlib import Path

import torch

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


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
