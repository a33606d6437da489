"""Stacks of RNN, GRU or LSTM cells."""

from typing import Any

import torch
from torch import Tensor, nn

from regard.core.precision import widened, without_autocast
from regard.layers.dropout import Dropout

_KINDS: dict[str, type[nn.RNN | nn.GRU | nn.LSTM]] = {"rnn": nn.RNN, "gru": nn.GRU, "lstm": nn.LSTM}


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

    def forward(self, x: Tensor, state: dict[str, Tensor]) -> Tensor:
        """Runs over [batch, time, inputs], and updates `state`."""
        for n, layer in enumerate(self.layers):
            keys = [f"{name} {n}" for name in self.names]
            before = tuple(state[key].transpose(0, 1).contiguous() for key in keys)
            x, after = _run(layer, self.dropout(x) if n else x, *before)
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

        for n, (rightwards, leftwards) in enumerate(
            zip(self.rightwards, self.leftwards, strict=True)
        ):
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
    layer = _KINDS[kind](inputs, dim, batch_first=True)
    if kind != "rnn":
        # In both, the second gate keeps the old state. Opening it lets gradients reach far back
        # from the first step: Jozefowicz, Zaremba and Sutskever (2015), section 2.2.
        nn.init.ones_(layer.get_parameter("bias_hh_l0")[dim : 2 * dim])
    return layer
