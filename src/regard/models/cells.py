"""Stacks of RNN, GRU or LSTM cells."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from regard.backends import gru
from regard.backends.linear import linear
from regard.core.precision import widened, without_autocast
from regard.layers.dropout import Dropout
from regard.models.folded import Folded


class GRU(nn.GRU):
    """One layer of nn.GRU over [batch, time, inputs], which takes the kernel where it can."""

    weight_ih_l0: Tensor
    weight_hh_l0: Tensor
    bias_ih_l0: Tensor
    bias_hh_l0: Tensor

    def __init__(self, inputs: int, dim: int) -> None:
        super().__init__(inputs, dim, batch_first=True)

    def takes(self, x: Tensor, first: Tensor | None, attends: bool = False) -> bool:
        """Whether the kernel serves x from this state, [1, batch, dim]."""
        return (
            x.ndim == 3
            and gru.takes(x, first, self.weight_hh_l0, attends)
            and (first is None or first.shape == (1, len(x), self.hidden_size))
        )

    def forward(  # type: ignore[override]
        self, x: Tensor, first: Tensor | None = None, attention: Folded | None = None
    ) -> tuple[Tensor, Tensor]:
        """With `attention`, which needs the kernel, each step reads a context after its x."""
        if attention is None and not self.takes(x, first):
            return super().forward(x, first)
        weight, own = self.weight_ih_l0, (self.weight_hh_l0, self.bias_hh_l0)
        first = x.new_zeros(len(x), self.hidden_size) if first is None else first.squeeze(0)
        if attention is None:
            states = gru.run(linear(x, weight, self.bias_ih_l0), first, *own).states
        else:
            of_x, of_context = weight.tensor_split([x.shape[2]], dim=1)
            inputs = linear(x, of_x.contiguous(), self.bias_ih_l0)
            states = attention.read(gru.run(inputs, first, *own, attention.source(of_context)))
        return states, states[None, :, -1].clone()


_KINDS: dict[str, Callable[[int, int], nn.Module]] = {
    "rnn": partial(nn.RNN, batch_first=True),
    "gru": GRU,
    "lstm": partial(nn.LSTM, batch_first=True),
}


class Cells(nn.Module):
    """A decoder's layers. The caller keeps their state, as named [batch, 1, dim] tensors."""

    def __init__(self, kind: str, inputs: int, dim: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.names = ("hidden", "cell") if kind == "lstm" else ("hidden",)
        self.layers = nn.ModuleList(_layer(kind, dim if n else inputs, dim) for n in range(layers))
        self.dropout = Dropout(dropout)

    def start(self, hidden: Tensor) -> dict[str, Tensor]:
        """The state in which the layers' outputs are the slices of [batch, layers * dim]."""
        slices = hidden[:, None].chunk(len(self.layers), dim=-1)
        return {f"{name} {n}": x for n, x in enumerate(slices) for name in self.names}

    def output(self, state: dict[str, Tensor]) -> Tensor:
        return state[f"hidden {len(self.layers) - 1}"]

    def can_fold(self, x: Tensor, state: dict[str, Tensor]) -> bool:
        """Whether one kernel would take all these steps, so that attention can run inside it."""
        layer, *others = self.layers
        first = self.output(state).transpose(0, 1)
        return isinstance(layer, GRU) and not others and layer.takes(x, first, attends=True)

    def forward(
        self, x: Tensor, state: dict[str, Tensor], attention: Folded | None = None
    ) -> Tensor:
        """Runs over [batch, time, inputs], and updates `state`."""
        more = () if attention is None else (attention,)
        for n, layer in enumerate(self.layers):
            keys = [f"{name} {n}" for name in self.names]
            before = tuple(state[key].transpose(0, 1).contiguous() for key in keys)
            inputs = self.dropout(x) if n else x
            x, after = layer(inputs, *before, *more) if more else _run(layer, inputs, *before)
            for key, value in zip(keys, after if keys[1:] else [after], strict=True):
                state[key] = value.transpose(0, 1)
        return x


class BidirectionalEncoder(nn.Module):
    """Reads a sentence both ways, with half the width for each: Bahdanau et al. (2014), 3.2.

    Each row is reversed within its own length, which keeps padding out of both directions at a
    fraction of the cost of a packed sequence.
    """

    def __init__(self, kind: str, dim: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.rightwards = nn.ModuleList(_layer(kind, dim, dim - dim // 2) for _ in range(layers))
        self.leftwards = nn.ModuleList(_layer(kind, dim, dim // 2) for _ in range(layers))
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Every token's state, and the sentence's summary: each direction's last state."""
        batch, time = mask.shape
        rows, last = torch.arange(batch, device=x.device), mask.sum(1) - 1
        mirror = (last[:, None] - torch.arange(time, device=x.device)) % time + rows[:, None] * time

        def reverse(x: Tensor) -> Tensor:
            return x.flatten(0, 1).index_select(0, mirror.flatten()).unflatten(0, (batch, time))

        layers = zip(self.rightwards, self.leftwards, strict=True)
        for n, (rightwards, leftwards) in enumerate(layers):
            x = self.dropout(x) if n else x
            right, left = _run(rightwards, x)[0], reverse(_run(leftwards, reverse(x))[0])
            x = torch.cat([right, left], dim=-1)
        return x, torch.cat([right[rows, last], left[:, 0]], dim=-1)


def _run(layer: nn.Module, x: Tensor, *state: Tensor) -> Any:
    """Autocast would give cuDNN float16, whose small gradients vanish."""
    if x.is_cuda and torch.is_autocast_enabled("cuda"):
        with without_autocast(x):
            return _run(layer, *(each.to(widened(x.dtype)) for each in (x, *state)))
    return layer(x, state) if state[1:] else layer(x, *state)


def _layer(kind: str, inputs: int, dim: int) -> nn.Module:
    layer = _KINDS[kind](inputs, dim)
    if kind != "rnn":
        # In both, the second gate keeps the old state. Opening it lets gradients reach far back
        # from the first step: Jozefowicz, Zaremba and Sutskever (2015), section 2.2.
        nn.init.ones_(layer.get_parameter("bias_hh_l0")[dim : 2 * dim])
    return layer
