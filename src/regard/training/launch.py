"""This process's place among those of one job, as torchrun or the user gave it."""

import os
from dataclasses import dataclass

from regard.errors import RegardError


class SharedMistake(RegardError):
    """Every rank raises it, so rank 0 alone need report it."""


class LostRank(RegardError):
    """Another rank has ended or stalled. It may be rank 0, so each survivor reports it."""


@dataclass(frozen=True)
class Launch:
    rank: int = 0
    size: int = 1
    local_rank: int = 0  # Among the ranks of this machine.
    local_size: int = 1


def read_launch() -> Launch:
    if (size := _number("WORLD_SIZE", 1)) < 2 or "RANK" not in os.environ:
        return Launch()
    if (rank := _number("RANK", 0)) >= size:
        raise RegardError(f"RANK is {rank}, but WORLD_SIZE is {size}. Number the ranks from 0.")
    if not os.environ.get("MASTER_ADDR") or not 0 < _number("MASTER_PORT", 0) < 2**16:
        raise RegardError(
            f"WORLD_SIZE is {size}, so MASTER_ADDR and MASTER_PORT must say where rank 0 listens. "
            "Set them, or start the ranks with torchrun, or unset WORLD_SIZE to train alone."
        )
    return Launch(rank, size, _number("LOCAL_RANK", 0), _number("LOCAL_WORLD_SIZE", 1))


def _number(name: str, default: int) -> int:
    text = os.environ.get(name, "").strip() or str(default)
    if not text.isdecimal():
        raise RegardError(f"{name} must be a whole number, but is {text!r:.40}. Mend or unset it.")
    return int(text)
