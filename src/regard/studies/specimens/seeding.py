"""Random specimens that are the same every time."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from regard.core.host import CPU


@contextmanager
def seeded(device: torch.device = CPU, seed: int = 0) -> Iterator[None]:
    """New tensors are made on the device, from random states that are put back afterwards."""
    on_gpu = device.type == "cuda"
    with torch.random.fork_rng(devices=[device] if on_gpu else []):
        torch.default_generator.manual_seed(seed)
        if not on_gpu:
            yield
            return
        # By default cuDNN would round float32 to 10 bits.
        with torch.cuda.device(device), device, torch.backends.cudnn.flags(True, allow_tf32=False):
            torch.cuda.manual_seed(seed)
            yield
