"""Tensors between the host and a GPU, with no wait for the work that is queued there."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

CPU = torch.device("cpu")


def device_of(module: nn.Module) -> torch.device:
    """A module with no weights runs on the CPU."""
    weight = next(module.parameters(), None)
    return CPU if weight is None else weight.device


def moved(x: Tensor, device: torch.device) -> Tensor:
    """x.to(device), which for a GPU would first wait until that is idle."""
    if x.is_cpu and device.type == "cuda" and not torch.compiler.is_compiling():
        return x.contiguous().pin_memory().to(device, non_blocking=True)
    return x.to(device)


def sent(numbers: Sequence[object], dtype: torch.dtype, device: torch.device) -> Tensor:
    return moved(torch.tensor(numbers, dtype=dtype, device="cpu"), device)


class Arriving:
    """A tensor's numbers on their way to the host."""

    def __init__(self, x: Tensor) -> None:
        self._copy = x.detach().to("cpu", non_blocking=x.is_cuda)
        self._copied = torch.cuda.current_stream(x.device).record_event() if x.is_cuda else None

    @property
    def arrived(self) -> bool:
        return self._copied is None or self._copied.query()

    def read(self) -> list[float]:
        """Waits, if they have not arrived."""
        if self._copied is not None and not self.arrived:
            self._copied.synchronize()
        return self._copy.tolist()
