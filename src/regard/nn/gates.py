"""What the modules that gate a convolutional net's features share."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from torch import Tensor, nn

from regard.core.arguments import check_count


class Gate(nn.Module):
    """From features to numbers between 0 and 1, by which its owner multiplies them."""


@contextmanager
def record_gates(model: nn.Module) -> Iterator[dict[str, Tensor]]:
    """Yields {module name: the gate of its last call}, filled as the model runs.

    A name that ends in `channel` has [batch, channel, 1, 1], and one that ends in `spatial` has
    [batch, 1, row, column].
    """
    gates: dict[str, Tensor] = {}

    def keep(name: str, module: nn.Module, inputs: object, gate: Tensor) -> None:
        gates[name] = gate.detach()

    with ExitStack() as undo:
        for name, module in model.named_modules():
            if isinstance(module, Gate):
                undo.enter_context(module.register_forward_hook(partial(keep, name)))
        yield gates


def bottleneck(owner: str, channels: int, reduction: int, bias: bool) -> nn.Sequential:
    """W2 relu(W1 u), through channels / reduction numbers, or one if that is more."""
    check_count(owner, channels=channels, reduction=reduction)
    hidden = max(channels // reduction, 1)
    return nn.Sequential(
        nn.Linear(channels, hidden, bias), nn.ReLU(), nn.Linear(hidden, channels, bias)
    )
