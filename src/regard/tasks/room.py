"""Whether a model fits in memory, which is known before any of it is allocated."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from regard.core.host import CPU
from regard.errors import RegardError, is_exhaustion
from regard.machine.memory import memory_of
from regard.models.architecture import Architecture
from regard.models.names import count_parameters

# For each parameter:
_WEIGHT = 4
_STATE = 20  # A weight, its gradient and momentum, the best weight so far and the average.
_CHECKPOINT = 16  # On the host, as it is written.
_TO_FINE_TUNE = 12  # The original, and AdamW's second moment, which the checkpoint has too.


def check_room(
    name: str,
    architecture: Architecture,
    vocabulary: int,
    device: torch.device = CPU,
    shards: int = 1,
    has_weights: bool = False,
) -> None:
    """Counts what training holds at the least. A batch's activations come on top."""
    fix = "Choose a smaller model." if has_weights else "Lower its dim or layers."
    size = count_parameters(architecture, vocabulary)
    each = _STATE + _CHECKPOINT * (device == CPU) + _TO_FINE_TUNE * has_weights
    # Sharded or not, the model is built whole, and scored whole.
    needed, memory = size * max(each // shards, _WEIGHT), memory_of(device)
    if memory is not None and needed > memory:
        could_shard = device != CPU and size * _WEIGHT < memory
        raise RegardError(
            f"{name} has {size:,} parameters, which take over {needed / 1e9:,.1f} GB to train, and "
            f"this {'machine' if device == CPU else 'GPU'} has {memory / 1e9:,.1f} GB. {fix}"
            + " Or share it among more GPUs, with torchrun and --shard."
            * could_shard
        )


@contextmanager
def naming_exhaustion(name: str) -> Iterator[None]:
    """For the memory that cannot be counted beforehand."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not is_exhaustion(error):
            raise
        raise RegardError(
            f"{name} ran out of memory. Repeat the command with --accumulate 4 or --recompute, or "
            "lower --batch-size or the model's size."
        ) from error
