"""Attention to keys and values that are projected along time."""

from dataclasses import dataclass, replace
from functools import partial
from typing import final

import torch
from torch import Tensor
from torch.nn.functional import pad

from regard.core.arguments import MOST_CHANNELS, check_count
from regard.core.call import Call
from regard.core.parts import Part
from regard.core.sight import Sight
from regard.core.stages import Attend, LearnedStage, Mixed, Scene, Site, Stage, Weighted
from regard.core.weights import draw_normal, empty_weights
from regard.errors import RegardError
from regard.scoring.pointer import Pointer
from regard.subquadratic.compressing import Compressing, RealFirst, implied

_KEYS, _VALUES = "projected keys", "projected values"
_MOST_WEIGHTS = 2**30  # In E, and in F.


@final
@dataclass(frozen=True)
class Linformer(Compressing, Weighted):
    """o = softmax(q (E k)' / sqrt(d)) F v, with learned E and F of `rank` x `positions`.

    A sequence's n-th real token meets column n, and a sequence of more than `positions` tokens is
    refused. The heads share E and F, and E acts on the keys as the score reads them, after any
    norm or rotation. Dropout and the normaliser act on the `rank` weights A. The recorded weights
    are A F, which may be negative and do not sum to 1. Wang et al. (2020), "Linformer", equation
    7, arXiv:2006.04768.
    """

    name = "linformer"
    paper = "Wang et al. 2020"
    uses = "noncausal"
    rank: int = 256
    positions: int = 1024

    def __post_init__(self) -> None:
        check_count(self.name, rank=self.rank, most=MOST_CHANNELS)
        check_count(self.name, positions=self.positions, most=_MOST_WEIGHTS // self.rank)

    def conflict(self, other: Part) -> str | None:
        if isinstance(other, Pointer):
            return "pointer reads the weights as probabilities, and linformer's may be negative"
        return super().conflict(other)

    def longest(self) -> int:
        return self.positions

    def build(self, site: Site) -> Stage:
        return TimeProjections(self)


class TimeProjections(LearnedStage):
    def __init__(self, part: Linformer) -> None:
        super().__init__()
        self.part, self.limit = part, part.positions
        self.of_keys = empty_weights(part.rank, part.positions)
        self.of_values = empty_weights(part.rank, part.positions)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        draw_normal(self.of_keys, self.part.rank**-0.5)
        draw_normal(self.of_values, self.part.rank**-0.5)

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        # A context is projected once for all steps, unless a step brings a mask of its own.
        state = scene.cache.state if scene.cache is not None and call.sight.mask is None else None
        return self.part.by_sequence(call, partial(self._mix, attend, state))

    def _mix(self, attend: Attend, state: dict[str, Tensor] | None, call: Call) -> Mixed:
        held = {} if state is None else state
        if _KEYS not in held:
            held[_KEYS], held[_VALUES] = self._project(call)
        mixed = attend(replace(call, keys=held[_KEYS], values=held[_VALUES], sight=Sight()))

        def weights() -> Tensor:
            on_tokens = mixed.weights() @ self._columns(self.of_values, call)
            beyond = call.shape[3] - on_tokens.shape[3]
            return RealFirst(call.sight.key_mask).on_keys(pad(on_tokens, (0, beyond)))

        return implied(call, mixed.out, weights)

    def _project(self, call: Call) -> tuple[Tensor, Tensor]:
        self._check_length(call)
        tokens = RealFirst(call.sight.key_mask)

        def project(matrix: Tensor, x: Tensor) -> Tensor:
            x = tokens.cleared(tokens.moved(x))[:, :, : self.limit]
            return torch.einsum("rt,bhtd->bhrd", self._columns(matrix, call), x)

        return project(self.of_keys, call.k), project(self.of_values, call.v)

    def _check_length(self, call: Call) -> None:
        length, real = call.shape[3], call.sight.key_mask
        if length > self.limit and real is not None:
            length = max(real.sum(1).tolist(), default=0)
        if length > self.limit:
            raise RegardError(
                f"linformer has {self.limit} positions, and a sequence has {length} tokens. "
                f"Use linformer(positions={length}) or more, or nystrom, which has no limit."
            )

    @staticmethod
    def _columns(matrix: Tensor, call: Call) -> Tensor:
        return matrix[:, : call.shape[3]].to(call.q.dtype)
