"""Recurrent language models: Zaremba, Sutskever and Vinyals (2014), arXiv:1409.2329."""

from dataclasses import dataclass, replace
from typing import Self, final

import torch
from torch import Tensor, nn

from regard.core.arguments import check_count, check_fraction
from regard.core.host import moved
from regard.core.parts import Spec
from regard.layers.dropout import Dropout
from regard.models.architecture import Scale
from regard.models.cells import Cells
from regard.models.language.model import LanguageModel, LanguageSettings, Past
from regard.position.counting import count_positions


@dataclass(frozen=True)
class RecurrentLanguageSettings(LanguageSettings):
    layers: int | None = None
    dim: int | None = None
    context: int | None = None
    dropout: float | None = None

    def __post_init__(self) -> None:
        check_count(self.name, layers=self.layers)
        check_count(self.name, 2, dim=self.dim, context=self.context)
        check_fraction(self.name, dropout=self.dropout)

    def resolve(self, spec: Spec | None, scale: Scale) -> Self:
        self.check_no_spec(spec)
        return self.at_scale(scale, layers=2)

    def build(self, vocabulary: int) -> LanguageModel:
        return RecurrentLanguageModel(self, vocabulary)

    def widths(self) -> list[Self]:
        return [replace(self, dim=dim) for dim in range(2, 4097)]

    @property
    def learning_rate(self) -> float:
        assert self.dim
        return (0.4 if self.name == "rnn" else 1.5) / max(self.dim, 96)


@final
class RNNLanguageSettings(RecurrentLanguageSettings):
    name = "rnn"


@final
class GRULanguageSettings(RecurrentLanguageSettings):
    name = "gru"


@final
class LSTMLanguageSettings(RecurrentLanguageSettings):
    name = "lstm"


class RecurrentLanguageModel(LanguageModel):
    def __init__(self, s: RecurrentLanguageSettings, vocabulary: int) -> None:
        assert s.layers and s.dim and s.context
        super().__init__(vocabulary, s.dim, s.context)
        self.state_width = s.layers * s.dim
        self.cells = Cells(s.name, s.dim, s.dim, s.layers, s.dropout or 0.0)
        self.dropout = Dropout(s.dropout or 0.0)
        self.output = nn.Sequential(nn.Linear(s.dim, s.dim), nn.LayerNorm(s.dim))

    def _mix(
        self, x: Tensor, mask: Tensor | None, segments: Tensor | None, past: Past | None
    ) -> Tensor:
        x = self.dropout(x * x.shape[2] ** 0.5)
        if past is not None:
            past.tensors = past.tensors or self._start(x)
            x = self.cells(x, past.tensors) if mask is None else self._skip(x, mask, past.tensors)
        elif mask is None and segments is None:
            x = self.cells(x, self._start(x))
        else:
            x = self._unpacked(x, mask, segments)
        return self.output(self.dropout(x))

    def _start(self, x: Tensor) -> dict[str, Tensor]:
        return self.cells.start(x.new_zeros(len(x), self.state_width))

    def _unpacked(self, x: Tensor, mask: Tensor | None, segments: Tensor | None) -> Tensor:
        """Gives each document a row of its own, in which its real tokens come first."""
        segments = torch.zeros(x.shape[:2], dtype=torch.long) if segments is None else segments
        segments, mask = segments.cpu(), None if mask is None else mask.cpu()  # They set a shape.
        counts = segments[:, -1:] + 1
        rows = segments + counts.cumsum(0) - counts
        columns = count_positions(segments, mask, segments)
        real = torch.ones_like(rows, dtype=torch.bool) if mask is None else mask
        apart = x.new_zeros(int(counts.sum()), int(columns.max()) + 1, x.shape[2])
        places = rows * apart.shape[1] + columns
        there, here = (moved(n, x.device) for n in (places[real], real.flatten().nonzero()[:, 0]))
        apart.flatten(0, 1)[there] = x.flatten(0, 1)[here]
        return self.cells(apart, self._start(apart)).flatten(0, 1)[moved(places, x.device)]

    def _skip(self, x: Tensor, mask: Tensor, state: dict[str, Tensor]) -> Tensor:
        """Steps through x, and leaves a row's state as it is wherever the row has padding."""
        outputs = []
        for step, real in zip(x.split(1, dim=1), mask[..., None].split(1, dim=1), strict=True):
            before = dict(state)
            outputs.append(self.cells(step, state))
            state.update({name: state[name].where(real, old) for name, old in before.items()})
        return torch.cat(outputs, dim=1)
