"""What the backends that are compiled by Triton need to know of the machine."""

import functools
import importlib.util
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import torch
from torch import Tensor

HAS_TRITON = importlib.util.find_spec("triton") is not None
_DTYPES = (torch.bfloat16, torch.float16, torch.float32)


class Card(NamedTuple):
    generation: int  # The major number of its compute capability: 8 for Ampere, 9 for Hopper.
    multiprocessors: int
    shared_memory: int  # The most bytes that one program may have.


@functools.cache
def card(device: torch.device) -> Card:
    found: Any = torch.cuda.get_device_properties(device)  # Its stub lacks the last of these.
    return Card(found.major, found.multi_processor_count, found.shared_memory_per_block_optin)


def obstacle(x: Tensor) -> str | None:
    """Why no Triton kernel can read this tensor, if so."""
    if not x.is_cuda:
        return f"it runs on CUDA, and the tensors are on {x.device.type}"
    if not HAS_TRITON:
        return "Triton is not installed"
    if not is_recent(x.device):
        return "it needs an NVIDIA GPU of compute capability 8.0 or more"
    if x.dtype not in _DTYPES:
        return "float64 takes the reference"
    return None


def current(x: Tensor) -> AbstractContextManager[object]:
    """Triton launches on the current device, wherever its arguments are."""
    if not x.is_cuda or x.device.index == torch.cuda.current_device():
        return nullcontext()
    return torch.cuda.device(x.device)


def is_recent(device: torch.device) -> bool:
    return torch.version.hip is None and card(device).generation >= 8


# What torch.compiler.assume_constant_result does, without the seconds that its import takes.
is_recent._dynamo_marked_constant = True  # type: ignore[attr-defined]
