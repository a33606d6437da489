"""The number format of a training step's matrix products."""

import os
from contextlib import AbstractContextManager
from typing import Any, Literal

import torch

from regard.core.host import CPU

Precision = Literal["auto", "float32", "bfloat16"]


def products_in(precision: Precision, device: torch.device = CPU) -> AbstractContextManager[Any]:
    """Weights and sums stay float32. "auto" takes bfloat16 where it is native."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
        narrow = precision == "bfloat16" or (precision == "auto" and native)
        return torch.autocast("cuda", torch.bfloat16, enabled=narrow)
    narrow = precision == "bfloat16" or (precision == "auto" and _has_bfloat16())
    if narrow:
        # oneDNN compiles a kernel for each shape. Batches by token count have more shapes than
        # its caches hold by default, and it would then compile at every step.
        for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
            os.environ.setdefault(name, "16384")
    return torch.autocast("cpu", torch.bfloat16, enabled=narrow)


def _has_bfloat16() -> bool:
    capabilities: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def suited_to(model: torch.nn.Module, precision: Precision) -> Precision:
    """On a CPU, small linear maps train faster in float32, which has kernels of our own."""
    maps = (m.weight for m in model.modules() if isinstance(m, torch.nn.Linear))
    on_cpu = all(weight.is_cpu for weight in model.parameters())
    small = on_cpu and all(weight.numel() <= 2**16 for weight in maps)
    return "float32" if precision == "auto" and small else precision
