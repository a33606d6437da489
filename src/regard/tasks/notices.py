"""What is worth telling about a model or its input, whatever the task."""

from collections.abc import Iterable

from torch import nn

from regard.core.heads import Storage
from regard.layers.attention import Attention

_NAMED = 5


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


class Numbers:
    """Some items of an input of any length: the first few by number, and the rest as a count."""

    def __init__(self, indices: Iterable[int] = ()) -> None:
        self.count = 0
        self._first: list[int] = []
        self.extend(indices)

    def extend(self, indices: Iterable[int]) -> None:
        for index in indices:
            self.count += 1
            self._first += [index + 1] * (self.count <= _NAMED)

    def of(self, unit: str) -> str:
        """Such as "lines 2, 7", counted from 1."""
        more = f" and {self.count - _NAMED:,} more" if self.count > _NAMED else ""
        return f"{unit}{'s' * (self.count > 1)} {', '.join(map(str, self._first))}{more}"
