"""The forms of scores and normalisers. Kernels know these, and no mechanism's name."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Dot:
    """s_ij = scale * q_i . k_j"""

    scale: float

    def __call__(self, q: Tensor, k: Tensor) -> Tensor:
        return (q * self.scale) @ k.mT


@dataclass(frozen=True)
class Additive:
    """s_ij = vector . tanh(q_i + k_j), with one vector for each head."""

    vector: Tensor  # [head, dim]

    def __call__(self, q: Tensor, k: Tensor) -> Tensor:
        hidden = torch.tanh(q[:, :, :, None] + k[:, :, None])  # [batch, head, query, key, dim]
        return (hidden * self.vector.to(q.dtype)[:, None, None]).sum(-1)


@dataclass(frozen=True)
class Leaky:
    """s_ij = vector . leaky_relu(q_i + k_j), with one vector for each head."""

    vector: Tensor | None  # [head, dim]. None stands for ones.
    slope: float  # Of the negative half.

    def __call__(self, q: Tensor, k: Tensor) -> Tensor:
        hidden = torch.nn.functional.leaky_relu(q[:, :, :, None] + k[:, :, None], self.slope)
        if self.vector is not None:
            hidden = hidden * self.vector.to(q.dtype)[:, None, None]
        return hidden.sum(-1)


@dataclass(frozen=True)
class Pairs:
    """Any function from queries and keys to scores. No kernel takes it."""

    function: Callable[[Tensor, Tensor], Tensor]

    def __call__(self, q: Tensor, k: Tensor) -> Tensor:
        return self.function(q, k)


Form = Dot | Additive | Leaky | Pairs


@dataclass(frozen=True)
class Logistic:
    """a_ij = sigmoid(s_ij + shift), in place of softmax."""

    shift: float

    def __call__(self, scores: Tensor) -> Tensor:
        return torch.sigmoid(scores + self.shift)
