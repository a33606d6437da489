"""What is worth telling about a model before it is trained, whatever the task."""

from torch import nn

from regard.layers.attention import Attention


def idle_parts(network: nn.Module, length: int) -> list[str]:
    """The sparse parts that prune nothing in a sequence of `length` tokens."""
    layers = [layer for layer in network.modules() if isinstance(layer, Attention)]
    idle = (part for layer in layers for part in layer.mechanism.idle_parts(length))
    return list(dict.fromkeys(map(str, idle)))
