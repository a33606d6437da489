"""A width and a number of heads that a mechanism takes."""

import torch

from regard.catalog.mechanism import Mechanism
from regard.core.arguments import check_count
from regard.core.place import Place
from regard.errors import RegardError
from regard.studies.specimens.stack import Stack

# A head's width and the numbers of heads to try with it. The later ones are for unusual arguments.
_SIZES = ((12, (4, 8, 12, 16)), (12, range(5, 33)), (64, (4, 8)), (256, (4,)))


def widths(mechanism: Mechanism, dim: int | None, heads: int | None) -> tuple[int, int]:
    """The width and the heads. Only 1 < G < H shows whether a head reads the right KV head."""
    check_count("check", dim=dim, heads=heads)
    refusals: list[RegardError] = []
    for head_dim, counts in _SIZES:
        fitting = []
        for count in [heads] if heads else counts:
            sizes = dim or count * head_dim, count
            try:
                if 1 < _kv_heads(mechanism, *sizes) < count:
                    return sizes
                fitting.append(sizes)
            except RegardError as error:
                refusals.append(error)
        if fitting:
            return fitting[0]
    raise refusals[0]


def _kv_heads(mechanism: Mechanism, dim: int, heads: int) -> int:
    """Raises if a part refuses these sizes, which a rotation does only when it is called."""
    layers = Stack(mechanism, mechanism.roles()[0], dim, heads).layers
    place = Place(torch.zeros(1, 1, dtype=torch.long))
    for layer in layers:
        for transform in layer.mechanism.transforms:
            width = layer.mechanism.mixer.score.mapped_width(layer.projections.query_dim)
            transform(torch.zeros(1, 1, 1, width), place)
    return min(layer.projections.kv_heads for layer in layers)
