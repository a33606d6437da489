"""What a timing was measured on."""

import importlib.metadata
import platform
import re
from pathlib import Path

import torch

from regard.results import Machine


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
