"""What is measured against length: the layers of a spec, or a layer of a baseline."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from math import lcm
from statistics import median
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor, nn

from regard.catalog.assembly import assemble_for
from regard.catalog.specs import as_spec
from regard.catalog.syntax import first_name
from regard.core.memory import Cache, Shared
from regard.core.parts import Widths
from regard.errors import RegardError
from regard.heads.cross_layer import CrossLayer
from regard.layers.attention import Attention
from regard.models.architecture import Scale
from regard.models.language.model import LanguageModel, LanguageSettings, Past
from regard.models.names import resolve, settings_of
from regard.studies.bench.timing import timed
from regard.studies.describe.show import is_model

BASELINES = ("rnn", "gru", "lstm", "conv")
WARM_UP = 256  # The tokens of a first pass, which starts threads and loads code.
STEPS = 16  # The steps that are timed at a length: the last before it.
_PIECE = 4096  # The tokens that fill a cache at once.
Held = TypeVar("Held")


class Unit(nn.Module, ABC, Generic[Held]):
    """The fewest layers that can run alone: one, but where layers share their keys."""

    layers: int = 1
    role: str = "causal"

    @abstractmethod
    def forward(self, x: Tensor, cache: Held | None = None) -> Tensor: ...

    @abstractmethod
    def new_cache(self) -> Held: ...

    @abstractmethod
    def nbytes(self, cache: Held) -> int: ...

    def weights(self) -> list[nn.Parameter]:
        return [weight for weight in self.parameters() if weight.requires_grad]

    def backpropagate(self, x: Tensor) -> None:
        torch.autograd.grad(self(x), [x, *self.weights()], x.detach(), allow_unused=True)


class _Attending(Unit[list[Cache]]):
    def __init__(self, layers: Sequence[Attention], role: str) -> None:
        super().__init__()
        self.stack, self.layers, self.role = nn.ModuleList(layers), len(layers), role
        self._each = list(layers)

    def forward(self, x: Tensor, cache: list[Cache] | None = None) -> Tensor:
        context = x if self.role == "cross" else None
        shared = Shared() if self.layers > 1 else None
        for n, layer in enumerate(self._each):
            x = layer(x, context, cache=cache[n] if cache else None, shared=shared)
        return x

    def new_cache(self) -> list[Cache]:
        return [layer.new_cache() for layer in self._each]

    def nbytes(self, cache: list[Cache]) -> int:
        return sum(held.nbytes for held in cache)


class _Baseline(Unit[Past]):
    """A language model of one layer, less its table. Like attention, it ends in a projection."""

    def __init__(self, model: LanguageModel) -> None:
        super().__init__()
        self.model = model
        model.table.requires_grad_(False)

    def forward(self, x: Tensor, cache: Past | None = None) -> Tensor:
        return self.model.read(x, past=cache)

    def new_cache(self) -> Past:
        return self.model.new_past()

    def nbytes(self, cache: Past) -> int:
        return cache.nbytes


def build(name: str, dim: int, heads: int) -> list[Unit[Any]]:
    """A whole cycle of the layers that `name` stands for, causal if they can be."""
    if is_model(name):
        return [_Baseline(_baseline(name, dim))]
    mechanism = assemble_for(as_spec(name), Widths(dim, dim, heads))
    role = mechanism.roles()[0]
    sharing = lcm(*(part.layers for part in mechanism.parts if isinstance(part, CrossLayer)))
    groups: list[list[Attention]] = []
    lending: list[Attention] = []
    for depth in range(mechanism.period * sharing):
        layer = Attention(name, dim, heads, causal=role == "causal", depth=depth)
        if layer.borrows:
            lending.append(layer)
        else:
            groups.append([layer])
            lending = lending if layer.borrows is None else groups[-1]
    return [_Attending(group, role) for group in groups]


def _baseline(name: str, dim: int) -> LanguageModel:
    if first_name(name) not in BASELINES or ":" in name:
        raise RegardError(
            f"{name} is a whole model, and this measures one layer. Name a spec, such as "
            f"'rope + sliding-window(256)', or a baseline: {', '.join(BASELINES)}."
        )
    named = settings_of(name, "language")
    if fixed := [
        key for key, value in vars(named).items() if value is not None and key != "kernel"
    ]:
        raise RegardError(
            f"Here {named.name} is one layer, as wide as --dim, so it cannot take {fixed[0]}. "
            "Leave that out."
        )
    settings: Any = resolve(name, Scale(dim, dropout=0.0), "language")
    settings = replace(settings, layers=1)
    assert isinstance(settings, LanguageSettings)
    return settings.build(vocabulary=1)


class Decoder:
    """Caches that have been fed all but the last few of `length` random tokens."""

    @torch.no_grad()
    def __init__(self, units: Sequence[Unit[Any]], batch: int, length: int, dim: int) -> None:
        self._units = [unit.eval() for unit in units]
        self._caches = [unit.new_cache() for unit in units]
        self._tokens = torch.randn(min(STEPS, max(length // 2, 1)), batch, 1, dim)
        self.nbytes = 0  # After the last token, once `steps` has run.
        for left in range(length - len(self._tokens), 0, -_PIECE):
            self._feed(torch.randn(batch, min(left, _PIECE), dim), self._caches)

    @torch.no_grad()
    def steps(self) -> float:
        """The median seconds of the last steps. They extend a copy, so they can be taken again."""
        caches = copy.deepcopy(self._caches)
        seconds = [timed(self._feed, token, caches) for token in self._tokens]
        self.nbytes = sum(u.nbytes(cache) for u, cache in zip(self._units, caches, strict=True))
        return median(seconds)

    def _feed(self, x: Tensor, caches: Sequence[Any]) -> None:
        for unit, cache in zip(self._units, caches, strict=True):
            unit(x, cache)
