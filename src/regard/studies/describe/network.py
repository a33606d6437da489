"""What a module costs on one example, which is never allocated."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from regard.core.edges import Edges
from regard.layers.attention import Attention, attention_layers
from regard.report.describe.facts import Site
from regard.studies.describe import cost
from regard.studies.specimens.arrangements import output


class Costs(NamedTuple):
    flops: float
    sites: list[Site]
    shape: tuple[int, ...]  # Of the output, without the batch.


@dataclass(frozen=True)
class _Use:
    """What the layers of one site have in common."""

    name: str  # Their names, with * for their numbers.
    spec: str
    role: str
    width: int
    sequences: int  # That one example becomes.
    queries: int  # Of one sequence.
    keys: int


def traced(module: nn.Module, x: Tensor) -> Costs:
    """`module` is on the meta device, and is left with layers that only note how they are used."""
    uses: dict[_Use, list[Attention]] = {}

    def note(
        name: str, layer: Attention, x: Tensor, context: Tensor | None = None, **options: Any
    ) -> Tensor:
        keys = (x if context is None else context).shape[1]
        use = _use(name, layer, len(x), x.shape[1], keys, cross=context is not None)
        uses.setdefault(use, []).append(layer)
        return x.new_empty(*x.shape[:2], layer.output_dim)

    for name, layer in attention_layers(module).items():
        layer.forward = partial(note, name, layer)  # type: ignore[method-assign]
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        out = output(module.eval().requires_grad_(False), x)
    sites = [_site(use, layers) for use, layers in uses.items()]
    flops = sum(map(_flops, uses, uses.values(), sites))
    return Costs(counter.get_total_flops() + flops, sites, tuple(out.shape[1:]))


def on_graph(network: nn.Module, edges: Edges) -> tuple[float, list[Site]]:
    """The FLOPs and the sites of a network that treats every node alike."""
    nodes = edges.keys
    sites = [
        _site(replace(_use(name, layer, 1, nodes, nodes), name=name), [layer], edges)
        for name, layer in attention_layers(network).items()
    ]
    per_node = cost.weight_flops(network.parameters()) + sum(site.pair_flops for site in sites)
    return nodes * per_node, sites


def _use(name: str, layer: Attention, *sizes: int, cross: bool = False) -> _Use:
    role = "cross" if cross else "causal" if layer.causal else "full"
    return _Use(re.sub(r"\d+", "*", name), str(layer.mechanism.spec), role, layer.dim, *sizes)


def _site(use: _Use, layers: Sequence[Attention], edges: Edges | None = None) -> Site:
    """With no cache, as these models read an example in one pass."""
    if use.keys > cost.LONGEST:
        raise cost.too_long(use.keys)
    length = use.keys if use.role == "full" else max(use.keys, cost.SHORTEST)
    site = cost.site(use.name, use.spec, use.role, layers, length, edges)
    return replace(site, cache_bytes=None, cache_bytes_per_token=None, dispatch=site.dispatch[:1])


def _flops(use: _Use, layers: Sequence[Attention], site: Site) -> float:
    """The maps of keys and values meet each key, and the other weights each query."""
    weights = [pair for layer in layers for pair in layer.named_parameters()]
    every = cost.weight_flops(weight for _, weight in weights)
    of_keys = cost.weight_flops(x for name, x in weights if re.search(r"\b(key|value)", name))
    return use.sequences * (use.queries * (every - of_keys + site.pair_flops) + use.keys * of_keys)
