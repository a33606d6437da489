"""What is worth telling about a model before it is trained, whatever the task."""

from torch import nn

from regard.layers.attention import Attention


def idle_parts(network: nn.Module, length: int) -> list[str]:
    """The sparse parts that prune nothing in a sequence of `length` tokens."""
    layers = [layer for layer in network.modules() if isinstance(layer, Attention)]
    patterns = {str(p): p.horizon() for a in layers for p in a.mechanism.mixer.patterns}
    return [p for p, horizon in patterns.items() if horizon is not None and horizon + 1 >= length]
