"""Running the suite on a device."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from regard.errors import RegardError


@contextmanager
def seeded_on(device: torch.device, seed: int) -> Iterator[None]:
    """New tensors are made on the device, from random states that are put back afterwards."""
    on_gpu = device.type == "cuda"
    if device.type != "cpu" and not (on_gpu and (device.index or 0) < torch.cuda.device_count()):
        raise RegardError(f'There is no CUDA device "{device}" to check on. Use device="cpu".')
    with torch.random.fork_rng(devices=[device] if on_gpu else []):
        torch.default_generator.manual_seed(seed)
        if not on_gpu:
            yield
            return
        with torch.cuda.device(device), device:
            torch.cuda.manual_seed(seed)
            yield
