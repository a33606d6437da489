"""One call of a recurrent mixer, as backends receive it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import torch
from torch import Tensor

from regard.core.precision import widened

# One step of an update rule: from the decayed state, k, v and beta to the new state.
Write = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Scan:
    """For each token in turn: S = exp(g) * S, then S += k u', then o = scale * S'q.

    u is v, or under the delta rule beta * (v - S'k). Every tensor has as many heads as the state,
    perhaps by a stride of 0. q, k, v, g, beta and the state are all float32 or all float64,
    except as `carried` allows: v in bfloat16 says that products may be, and so may q and k.
    """

    q: Tensor  # [batch, head, time, dim]
    k: Tensor  # [batch, head, time, dim]
    v: Tensor  # [batch, head, time, value_dim]
    log_decay: Tensor | None = None  # g, [batch, head, time, 1 or dim]: 0 or less, -inf included.
    beta: Tensor | None = None  # [batch, head, time]. It selects the delta rule.
    state: Tensor | None = None  # [batch, head, dim, value_dim]. None is zeros.
    resets: Tensor | None = None  # [batch, time]: True where a token finds the state empty.
    scale: float = 1.0
    write: Write | None = None  # A rule of the user's, in place of the delta rule.
    chunk: int | None = None  # The spec asks for chunks of exactly this many tokens.

    def widened(self) -> Self:
        if self.v.dtype != torch.bfloat16:
            return self
        return replace(self, q=self.q.float(), k=self.k.float(), v=self.v.float())

    def first_state(self) -> Tensor:
        if self.state is not None:
            return self.state
        return self.q.new_zeros(*self.q.shape[:2], self.q.shape[3], self.v.shape[3])


class Scanned(NamedTuple):
    out: Tensor  # [batch, head, time, value_dim]
    state: Tensor  # After the last token. Never the caller's own tensor.


def carried(x: Tensor) -> torch.dtype:
    """The dtype in which a scan takes x. Only on CUDA is there a kernel for bfloat16."""
    return x.dtype if x.is_cuda and x.dtype == torch.bfloat16 else widened(x.dtype)
