"""Turning a trained network into one that multiplies in 8 bits."""

from torch import nn

from regard.backends.int8 import Int8Linear
from regard.backends.linear import Linear
from regard.domain.graph_layer import GlorotLinear
from regard.errors import RegardError
from regard.models.tables import Tables

# A narrower map would be mostly padding. Many are gates and decays, which errors hurt the most.
LEAST_WIDTH = 16
_PLAIN_MAPS = (nn.Linear, Linear, GlorotLinear)


def round_to_int8(network: nn.Module) -> None:
    """Replaces its linear maps and its output table. The weights that it had are not changed."""
    network.requires_grad_(False)
    for owner in list(network.modules()):
        for name, child in list(owner.named_children()):
            # Another subclass may compute something else.
            if not isinstance(child, nn.Linear) or type(child) not in _PLAIN_MAPS:
                continue
            if min(child.weight.shape) >= LEAST_WIDTH:
                setattr(owner, name, Int8Linear(child.weight, child.bias))
        if isinstance(owner, Tables) and min(owner.readout.shape) >= LEAST_WIDTH:
            owner.rounded_table, owner.output_table = Int8Linear(owner.readout), None
    if not any(isinstance(module, Int8Linear) for module in network.modules()):
        raise RegardError(
            f"int8 rounds linear maps with at least {LEAST_WIDTH} inputs and outputs, and this "
            "model has none. Leave it out."
        )


def count_weights(network: nn.Module) -> int:
    """Its parameters, counting those that were rounded."""
    modules = list(network.modules())
    maps = (m for m in modules if isinstance(m, Int8Linear))
    rounded = sum((m.in_features + (m.bias is not None)) * m.out_features for m in maps)
    twice = sum(m.table.numel() for m in modules if isinstance(m, Tables) and _is_doubled(m))
    return sum(weight.numel() for weight in network.parameters()) + rounded - twice


def _is_doubled(tables: Tables) -> bool:
    """A tied table is kept in float32 too, to embed the tokens."""
    return tables.tied and tables.rounded_table is not None
