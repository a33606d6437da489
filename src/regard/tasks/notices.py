"""What is worth telling about a model or its input, whatever the task."""

from collections.abc import Sequence

from torch import nn

from regard.core.heads import Storage
from regard.layers.attention import Attention


def idle_parts(network: nn.Module, length: int) -> list[str]:
    """The sparse parts that prune nothing in a sequence of `length` tokens."""
    layers = [layer for layer in network.modules() if isinstance(layer, Attention)]
    idle = (part for layer in layers for part in layer.mechanism.idle_parts(length))
    return list(dict.fromkeys(map(str, idle)))


def idle_in_use(name: str, network: nn.Module, length: int, what: str) -> list[str]:
    """Notices of the parts, caches too, that change nothing in `what`, of `length` tokens."""
    layers = [layer for layer in network.modules() if isinstance(layer, Attention)]
    caches = (p for layer in layers for p in layer.mechanism.parts if isinstance(p, Storage))
    whole = [str(part) for part in caches if (part.exact_for() or 0) >= length]
    return [
        f"In {name}, {part} leaves all of {what} as it is, so it scores as full attention does. "
        "Narrow it to see a difference."
        for part in dict.fromkeys(idle_parts(network, length) + whole)
    ]


def numbers(unit: str, indices: Sequence[int]) -> str:
    """Such as "lines 2, 7", counted from 1."""
    more = f" and {len(indices) - 5:,} more" if len(indices) > 5 else ""
    return f"{unit}{'s' * (len(indices) > 1)} {', '.join(str(n + 1) for n in indices[:5])}{more}"
