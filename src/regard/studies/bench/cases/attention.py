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
from regard.studies.bench.cases import flex
from regard.studies.bench.race import Race
from regard.studies.bench.timing import Contest, Way, runners
from regard.studies.specimens.seeding import seeded

# A key whose bias is below this has no weight that float32 could show beside the nearest keys'.
_FADED = -50.0


@dataclass(frozen=True)
class Case:
    """One call of `attend`, with any window or bias."""

    kind: str  # With the passes, it names the group.
    shape: tuple[int, int, int, int]  # [batch, head, time, dim]
    causal: bool = False
    window: int | None = None
    globals: int = 0  # With a window: how many first tokens see and are seen by all.
    bias: Literal["alibi", "t5-bias"] | None = None
    dropout: float = 0.0
    backward: bool = True

    @property
    def group(self) -> str:
        return f"{self.kind}, forward {'and backward' if self.backward else 'only'}"

    @property
    def name(self) -> str:
        words = [str(list(self.shape)), *["causal"] * self.causal]
        words += [f"{'longformer' if self.globals else 'window'} {self.window}"] * bool(self.window)
        words += [self.bias] if self.bias else []
        return " ".join(words + [f"dropout {self.dropout}"] * bool(self.dropout))

    def race(self) -> Race:
        qkv = [x.requires_grad_(self.backward) for x in _random(*[self.shape] * 3)]
        ours, masks = self._learned(qkv) if self.bias == "t5-bias" else self._fixed(qkv)
        contest = Contest(self.name, self.shape, ours, self._peers(qkv, masks), self.dropout)
        entered, skipped = runners(contest, self.name, self.backward), dict[str, str]()
        if self.window and not self.backward:  # On a CPU, FlexAttention has no backward.
            compiled, skipped = flex.runners(qkv, self._allows, ours.attend(0.0), self.name)
            entered += compiled
        flops = attention_flops(self.shape, self._pairs(masks), self.backward)
        return Race(entered, flops, skipped=skipped)

    def _pairs(self, masks: dict[str, Tensor]) -> float:
        """The queries and keys that meet in a mean head."""
        time = self.shape[2]
        if (mask := masks.get("mask", masks.get("cut bias"))) is None:
            return time * (time + 1) / 2 if self.causal else time * time
        met = mask.isfinite().tril() if self.causal else mask.isfinite()
        return int(met.count_nonzero()) * time * time / met.numel()

    def _allows(self, query: Tensor, key: Tensor) -> Tensor:
        assert self.window
        allowed = (query - key).abs() < self.window
        if self.globals:
            allowed = allowed | (query < self.globals) | (key < self.globals)
        return allowed & (key <= query) if self.causal else allowed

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
            masks = {"mask": torch.where(self._allows(at[:, None], at), 0.0, -torch.inf)}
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
            return {"SDPA": way(None, self.causal)}
        masks = {f"SDPA, {name}": mask for name, mask in masks.items()}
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
    """One new query for each head, without gradients, in each of several layers.

    Together their caches are too large for a processor's, as in a model.
    """

    shape: tuple[int, int, int, int]  # [batch, head, key, dim]
    kv_heads: int
    layers: int = 32

    @property
    def group(self) -> str:
        return f"A decoding step through {self.layers} caches"

    @property
    def name(self) -> str:
        return f"{list(self.shape)} {self.kv_heads} KV heads"

    def race(self) -> Race:
        batch, heads, keys, dim = self.shape
        q, k, v = _random((batch, heads, 1, dim), *[(batch, self.kv_heads, keys, dim)] * 2)
        caches = [(k.clone(), v.clone()) for _ in range(self.layers)]
        # As several queries of one head, a group reads its keys once.
        grouped = q.view(batch, self.kv_heads, -1, dim)

        def way(step: Callable[[Tensor, Tensor], Tensor]) -> Way:
            return Way(lambda _: [step(*cache) for cache in caches][-1].reshape(q.shape))

        peers = {"SDPA": way(partial(sdpa, q, enable_gqa=self.kv_heads < heads))}
        if self.kv_heads < heads:
            peers["SDPA, group as queries"] = way(partial(sdpa, grouped))
        contest = Contest(self.name, self.shape, way(partial(attend, q, causal=True)), peers)
        flops = self.layers * attention_flops(self.shape, keys, backward=False)
        entered = runners(contest, self.name, backward=False)
        return Race(entered, flops, bytes=self.layers * (k.nbytes + v.nbytes))


@dataclass(frozen=True)
class GridCase:
    """`neighbourhood` on a square grid."""

    group = "Grids, forward and backward"
    side: int
    kernel: int
    heads: int
    dim: int

    @property
    def name(self) -> str:
        side = self.side
        return f"neighbourhood({self.kernel}) on {side} x {side}, {self.heads} heads of {self.dim}"

    def race(self) -> Race:
        side, kernel, shape = self.side, self.kernel, (1, self.heads, self.side**2, self.dim)
        q, k, v = qkv = [x.requires_grad_() for x in _random(shape, shape, shape)]
        at = torch.arange(side)
        first = (at - kernel // 2).clamp(0, side - kernel)[:, None]
        near = (first <= at) & (at < first + kernel)
        mask = torch.where(torch.kron(near, near), 0.0, -torch.inf)
        spec = f"neighbourhood({kernel}, grid=[{side}, {side}])"
        ours = Way(lambda rate: attend(q, k, v, spec, dropout=rate), qkv)
        peers = {"SDPA, mask": Way(partial(sdpa, q, k, v, mask), qkv)}
        contest = Contest(self.name, shape, ours, peers)
        flops = attention_flops(shape, (side * kernel) ** 2, backward=True)
        return Race(runners(contest, self.name, backward=True), flops)


def attention_flops(shape: tuple[int, int, int, int], pairs: float, backward: bool) -> float:
    """Two products forward and four backward. Scores that are computed again do not count."""
    batch, heads, _, dim = shape
    return (6 if backward else 2) * 2 * dim * pairs * heads * batch


def _random(*shapes: tuple[int, ...]) -> list[Tensor]:
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(shape, generator=generator) for shape in shapes]
