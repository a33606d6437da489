"""Running a network once on given tokens, and keeping what its layers did."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from regard.errors import RegardError
from regard.layers.attention import attention_layers
from regard.machine.memory import physical_memory
from regard.report.inspect.findings import Map
from regard.studies.inspect.maps import listening
from regard.studies.inspect.states import following

# For each weight: itself and its score, in float32, and as much again while the page is made.
_BYTES_PER_WEIGHT = 16


@dataclass(frozen=True)
class Site:
    name: str
    queries: str  # The names of two sequences.
    keys: str


@dataclass(frozen=True)
class Pass:
    """How to feed a network one input."""

    tokens: Mapping[str, Sequence[int]]  # By sequence.
    stacks: Mapping[str, nn.Module]  # The layers that each sequence goes through, if any.
    site_of: Callable[[str], Site]  # From an attention layer's name.
    run: Callable[[], str]  # Feeds the tokens, and says what came out.
    warnings: Sequence[str] = ()
    # The labels of each sequence that is no tokens but learned vectors, such as a pool's query.
    learned: Mapping[str, list[str]] = field(default_factory=dict)

    def length(self, sequence: str) -> int:
        return len(self.learned.get(sequence) or self.tokens[sequence])


@torch.no_grad()
def watch(network: nn.Module, fed: Pass) -> tuple[str, list[Map], dict[str, Tensor]]:
    """The result, the maps site by site, and each sequence's states."""
    dim = network.get_parameter("table").shape[1]
    with listening(network) as listeners, ExitStack() as hooks:
        states = {n: hooks.enter_context(following(stack, dim)) for n, stack in fed.stacks.items()}
        result = fed.run()
    maps = []
    for site in dict.fromkeys(fed.site_of(listener.name) for listener in listeners):
        own = [listener for listener in listeners if fed.site_of(listener.name) == site]
        maps += [each.map(site.name, n, site.queries, site.keys) for n, each in enumerate(own)]
    return result, maps, {name: stacked() for name, stacked in states.items()}


def check_memory(network: nn.Module, passes: Sequence[Pass]) -> None:
    weights = 0
    for fed in passes:
        for name, layer in attention_layers(network).items():
            site = fed.site_of(name)
            weights += layer.projections.heads * fed.length(site.queries) * fed.length(site.keys)
    needed, memory = _BYTES_PER_WEIGHT * weights, physical_memory()
    if memory is not None and needed > memory / 2:
        longest = max(len(tokens) for fed in passes for tokens in fed.tokens.values())
        raise RegardError(
            f"Every head's map of {longest:,} tokens would take {needed / 1e9:,.1f} GB, and this "
            f"machine has {memory / 1e9:,.1f} GB in all. Give at most about "
            f"{int(longest * (memory / 2 / needed) ** 0.5):,} tokens."
        )
