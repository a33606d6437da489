"""Numbers from Python, as a tensor on a device that need not stop to receive them."""

from collections.abc import Sequence

import torch
from torch import Tensor


def sent(numbers: Sequence[object], dtype: torch.dtype, device: torch.device) -> Tensor:
    """torch.tensor(numbers, device=device) would first wait for all the work queued on a GPU."""
    here = torch.tensor(numbers, dtype=dtype, device="cpu")
    return here.to(device, non_blocking=device.type == "cuda")
