"""What is timed: regard's call, and each way that we know to get its result from one SDPA call.

SDPA's masks and biases are built outside the timing, and as floats, which it need not convert.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention as sdpa

from regard.core.call import Call
from regard.core.dropout import Dropout
from regard.core.forms import Dot
from regard.core.memory import Memory
from regard.core.parts import Widths
from regard.core.place import Place
from regard.core.sight import Sight
from regard.core.stages import LearnedStage, Scene, Site
from regard.layers.attend import attend
from regard.mixers.pairwise import mix
from regard.position.alibi import ALiBi
from regard.position.t5_bias import T5Bias
from regard.studies.bench.timing import Contest, Way, seeded

# A key whose bias is below this has no weight that float32 could show beside the nearest keys'.
_FADED = -50.0


@dataclass(frozen=True)
class Case:
    """Forward and backward, with a window or a bias."""

    shape: tuple[int, int, int, int]  # [batch, head, time, dim]
    causal: bool = False
    window: int | None = None
    globals: int = 0  # With a window: how many first tokens see and are seen by all.
    bias: Literal["alibi", "t5-bias"] | None = None
    dropout: float = 0.0

    @property
    def name(self) -> str:
        words = ["causal" if self.causal else "full"]
        words += [f"{'longformer' if self.globals else 'window'} {self.window}"] * bool(self.window)
        words += [self.bias] if self.bias else []
        return ", ".join(words + [f"dropout {self.dropout}"] * bool(self.dropout))

    def contest(self) -> Contest:
        qkv = [x.requires_grad_() for x in _random(self.shape, self.shape, self.shape)]
        ours, masks = self._learned(qkv) if self.bias == "t5-bias" else self._fixed(qkv)
        return Contest(self.name, self.shape, ours, self._peers(qkv, masks), self.dropout)

    def _fixed(self, qkv: list[Tensor]) -> tuple[Way, dict[str, Tensor]]:
        q, k, v = qkv
        at = torch.arange(self.shape[2])
        spec: str | None = self.bias
        masks = {}
        if self.bias == "alibi":
            bias = -ALiBi().slopes(self.shape[1], q)[None, :, None, None] * (at - at[:, None]).abs()
            # Far weights are subnormal numbers, which slow SDPA down unless they are masked.
            masks = {"bias": bias, "cut bias": bias.where(bias > _FADED, -torch.inf)}
        elif self.window:
            spec = f"sliding-window({self.window})"
            if self.globals:
                spec = f"longformer({self.window}, {self.globals})"
            allowed = (at - at[:, None]).abs() < self.window
            allowed[: self.globals] = allowed[:, : self.globals] = True
            masks = {"mask": torch.where(allowed, 0.0, -torch.inf)}
        return Way(lambda rate: attend(q, k, v, spec, causal=self.causal, dropout=rate), qkv), masks

    def _learned(self, qkv: list[Tensor]) -> tuple[Way, dict[str, Tensor]]:
        """regard's time runs from the table to its gradient; SDPA's, only from the dense bias."""
        (q, k, v), (_, heads, time, dim), part = qkv, self.shape, T5Bias()
        with seeded():
            stage = part.build(
                Site(Widths(heads * dim, heads * dim, heads), heads, heads, dim, dim)
            )
        assert isinstance(stage, LearnedStage)
        (table,) = stage.parameters()

        def ours(rate: float) -> Tensor:
            at = torch.arange(time)[None]
            sight = Sight(self.causal, query_positions=at, key_positions=at)
            call = Call(q, k, v, Dot(dim**-0.5), sight, dropout=Dropout.draw(rate))
            return mix([stage], Scene(None, Place(at), Memory(k, v, None, at)), call).out

        by_offset = table[part.bucket(torch.arange(1 - time, time), self.causal)].T.contiguous()
        bias = by_offset.unfold(1, time, 1).flip(1).contiguous()[None]
        return Way(ours, [*qkv, table]), {"bias": bias}

    def _peers(self, qkv: list[Tensor], masks: dict[str, Tensor]) -> dict[str, Way]:
        def way(mask: Tensor | None, causal: bool) -> Way:
            q, k, v = qkv
            inputs = [*qkv, mask] if mask is not None and mask.requires_grad else qkv
            return Way(partial(sdpa, q, k, v, mask, is_causal=causal), inputs)

        if not masks:
            return {"is_causal" if self.causal else "plain": way(None, self.causal)}
        if not self.causal:
            return {name: way(mask, False) for name, mask in masks.items()}
        past = torch.ones(self.shape[2], self.shape[2], dtype=torch.bool).tril()
        peers = {name: way(mask.where(past, -torch.inf), False) for name, mask in masks.items()}
        # SDPA's manual forbids a mask beside is_causal. Its CPU kernel takes the two all the same,
        # and then skips half the tiles.
        both = {f"{name} + is_causal": way(mask, True) for name, mask in masks.items()}
        return peers | {name: peer for name, peer in both.items() if self._accepted(peer.attend)}

    def _accepted(self, call: Callable[[float], Tensor]) -> bool:
        try:
            call(self.dropout)
        except RuntimeError:
            return False
        return True


@dataclass(frozen=True)
class DecodeStep:
    """One new query for each head, against a cache with fewer heads, without gradients."""

    shape: tuple[int, int, int, int]  # [batch, head, key, dim]
    kv_heads: int

    def contest(self) -> Contest:
        batch, heads, keys, dim = self.shape
        q, k, v = _random((batch, heads, 1, dim), *[(batch, self.kv_heads, keys, dim)] * 2)
        # As several queries of one head, a group reads its keys once.
        grouped = q.view(batch, self.kv_heads, -1, dim)
        peers = {
            "enable_gqa": Way(lambda _: sdpa(q, k, v, enable_gqa=True)),
            "group as queries": Way(lambda _: sdpa(grouped, k, v).reshape(q.shape)),
        }
        ours = Way(lambda _: attend(q, k, v, causal=True))
        return Contest(f"one step, {self.kv_heads} KV heads", self.shape, ours, peers)


@dataclass(frozen=True)
class GridCase:
    """Forward and backward of `neighbourhood` on a square grid."""

    side: int
    kernel: int
    heads: int
    dim: int

    def contest(self) -> Contest:
        side, kernel, shape = self.side, self.kernel, (1, self.heads, self.side**2, self.dim)
        q, k, v = qkv = [x.requires_grad_() for x in _random(shape, shape, shape)]
        at = torch.arange(side)
        first = (at - kernel // 2).clamp(0, side - kernel)[:, None]
        near = (first <= at) & (at < first + kernel)
        mask = torch.where(torch.kron(near, near), 0.0, -torch.inf)
        spec = f"neighbourhood({kernel}, grid=[{side}, {side}])"
        ours = Way(lambda rate: attend(q, k, v, spec, dropout=rate), qkv)
        peers = {"mask": Way(partial(sdpa, q, k, v, mask), qkv)}
        return Contest(f"neighbourhood {kernel}, {side} x {side}", shape, ours, peers)


def _random(*shapes: tuple[int, ...]) -> list[Tensor]:
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(shape, generator=generator) for shape in shapes]
