"""What is worth telling about a model or its input, whatever the task."""

from collections.abc import Sequence

from torch import nn

from regard.layers.attention import Attention


def idle_parts(network: nn.Module, length: int) -> list[str]:
    """The sparse parts that prune nothing in a sequence of `length` tokens."""
    layers = [layer for layer in network.modules() if isinstance(layer, Attention)]
    idle = (part for layer in layers for part in layer.mechanism.idle_parts(length))
    return list(dict.fromkeys(map(str, idle)))


def numbers(unit: str, indices: Sequence[int]) -> str:
    """Such as "lines 2, 7", counted from 1."""
    more = f" and {len(indices) - 5:,} more" if len(indices) > 5 else ""
    return f"{unit}{'s' * (len(indices) > 1)} {', '.join(str(n + 1) for n in indices[:5])}{more}"
