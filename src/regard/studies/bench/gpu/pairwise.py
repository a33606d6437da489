"""Pairwise attention: regard's call, and the same written by hand for SDPA and FlexAttention.

The peers' dense masks, biases and block masks are built outside the timing. regard's time runs from
the spec, the segment ids and the learned table.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention as sdpa

from regard.catalog.assembly import assemble
from regard.catalog.specs import as_spec
from regard.core.call import Call
from regard.core.dropout import Dropout
from regard.core.forms import Dot
from regard.core.memory import Memory
from regard.core.parts import Widths
from regard.core.sight import Sight
from regard.core.stages import LearnedStage, Scene, Site
from regard.layers import places
from regard.layers.attend import attend
from regard.mixers.pairwise import mix
from regard.position.alibi import ALiBi
from regard.position.t5_bias import T5Bias
from regard.studies.bench.timing import Contest, Way
from regard.studies.specimens.seeding import seeded

_KERNELS = {"SDPA, flash": SDPBackend.FLASH_ATTENTION, "SDPA, cuDNN": SDPBackend.CUDNN_ATTENTION}
_DOCUMENTS = 6  # In a packed row.


@dataclass(frozen=True)
class Pairs:
    """Forward and backward; or with one query, a step of decoding."""

    shape: tuple[int, int, int, int]  # [batch, head, key, dim]
    causal: bool = False
    queries: int | None = None
    kv_heads: int | None = None
    padded: bool = False  # From none of a row to half of it.
    packed: bool = False
    window: int | None = None
    globals: int = 0
    bias: Literal["alibi", "t5-bias", "dense"] | None = None
    cap: float | None = None
    dropout: float = 0.0

    @property
    def name(self) -> str:
        words = {
            "one step" if self.queries == 1 else "causal" if self.causal else "full": True,
            f"{self.queries} queries": self.queries not in (None, 1),
            f"{self.kv_heads} KV heads": self.kv_heads,
            "padded": self.padded,
            "packed": self.packed,
            f"{'longformer' if self.globals else 'window'} {self.window}": self.window,
            "dense bias" if self.bias == "dense" else str(self.bias): self.bias,
            "soft-cap": self.cap,
            f"dropout {self.dropout}": self.dropout,
        }
        return ", ".join(word for word, applies in words.items() if applies)

    @property
    def spec(self) -> str | None:
        window = f"sliding-window({self.window})"
        parts = {
            f"longformer({self.window}, {self.globals})" if self.globals else window: self.window,
            str(self.bias): self.bias in ("alibi", "t5-bias"),
            f"soft-cap({self.cap})": self.cap,
        }
        return " + ".join(part for part, applies in parts.items() if applies) or None

    def contest(self, device: torch.device) -> Contest:
        with seeded():
            given = _Given(self, device)
        peers = given.by_sdpa() if self.cap is None else {}
        if not self.dropout and (self.spec or self.padded or self.packed):
            peers["FlexAttention"] = given.by_flex()
        return Contest(self.name, self.shape, given.by_regard(), peers, self.dropout)


class _Given:
    """A case's tensors, with heads split from [batch, time, dim] as a layer's are."""

    def __init__(self, case: Pairs, device: torch.device) -> None:
        batch, heads, keys, dim = case.shape
        self.case, self.device, self.queries = case, device, case.queries or keys
        generator, trains = torch.Generator(device).manual_seed(0), self.queries > 1

        def normal(*shape: int) -> Tensor:
            return torch.randn(shape, generator=generator, device=device, dtype=torch.bfloat16)

        sizes = (self.queries, heads), *[(keys, case.kv_heads or heads)] * 2
        qkv = [normal(batch, *size, dim).transpose(1, 2) for size in sizes]
        self.qkv = [x.requires_grad_() if trains else x.contiguous() for x in qkv]
        self.at = torch.arange(keys, device=device)
        self.lengths = torch.linspace(keys, keys // 2, batch).int().to(device)
        cuts = torch.randint(keys, (batch, 1, _DOCUMENTS - 1)).to(device)
        self.documents = (self.at[:, None] > cuts).sum(2).int()
        self.dense = normal(1, heads, self.queries, keys) if case.bias == "dense" else None
        self.slopes = ALiBi().slopes(heads, qkv[0])
        widths = Widths(heads * dim, heads * dim, heads)
        stage = T5Bias().build(Site(widths, heads, heads, dim, dim))
        assert isinstance(stage, LearnedStage)
        self.stage, (self.table,) = stage.to(device), stage.parameters()
        self.leaves = [*self.qkv, *[self.table] * (case.bias == "t5-bias")] if trains else []

    def by_regard(self) -> Way:
        case, (q, k, v), spec = self.case, self.qkv, self.case.spec
        mask = (self.at < self.lengths[:, None])[:, None, None] if case.padded else None
        mechanism, x = assemble(as_spec(spec)), q[:, 0]

        def on_tensors(rate: float) -> Tensor:
            return attend(
                q, k, v, spec, causal=case.causal, mask=mask, bias=self.dense, dropout=rate
            )

        def as_a_layer(rate: float) -> Tensor:
            """What `Attention` does between its projections."""
            place = places.of_self(
                mechanism, x, None, self.documents if case.packed else None, None, None
            )
            at, patterns = place.positions, mechanism.mixer.patterns
            sight = Sight(case.causal, None, mask, patterns, at, at, place.segments)
            call = Call(q, k, v, Dot(q.shape[3] ** -0.5), sight, dropout=Dropout.draw(rate))
            stages = [self.stage] if case.bias == "t5-bias" else []
            return mix(stages, Scene(None, place, Memory(k, v, None, at)), call).out

        return Way(as_a_layer if case.packed or case.bias == "t5-bias" else on_tensors, self.leaves)

    def by_sdpa(self) -> dict[str, Way]:
        case, (q, k, v), inputs = self.case, self.qkv, self.leaves[:3]
        mask: Any = self._dense_mask()
        causal = mask is None and case.causal and self.queries > 1
        if causal and case.queries:
            from torch.nn.attention.bias import causal_lower_right

            mask, causal = causal_lower_right(self.queries, len(self.at)), False
        elif mask is not None and mask.requires_grad:
            inputs = [*inputs, mask]

        def default(rate: float) -> Tensor:
            return sdpa(q, k, v, mask, rate, causal, enable_gqa=case.kv_heads is not None)

        kernels = _KERNELS if mask is None else {}
        forced = {name: sdpa_kernel(kernel)(default) for name, kernel in kernels.items()}
        calls: dict[str, Callable[[float], Tensor]] = {"SDPA": default, **forced}
        return {name: Way(call, inputs) for name, call in calls.items()}

    def by_flex(self) -> Way:
        from torch.nn.attention.flex_attention import create_block_mask, flex_attention

        case, (q, k, v), block_mask = self.case, self.qkv, None
        if self._allows is not None:
            rows = len(q) if case.padded or case.packed else None
            lengths = self.queries, len(self.at)
            block_mask = create_block_mask(self._allows, rows, None, *lengths, device=self.device)
        torch.compiler.reset()  # Or the cases together would pass its limit of variants.
        compiled = torch.compile(flex_attention, dynamic=False)

        def call(rate: float) -> Tensor:
            grouped = case.kv_heads is not None
            return compiled(q, k, v, self._score(), block_mask, enable_gqa=grouped)

        return Way(call, self.leaves)

    @cached_property
    def _allows(self) -> Callable[..., Tensor] | None:
        case, lengths, documents = self.case, self.lengths, self.documents
        window, pinned = case.window, case.globals
        rules: list[Callable[..., Tensor]] = []
        if case.causal and self.queries > 1:
            rules.append(lambda b, i, j: j <= i)
        if case.padded:
            rules.append(lambda b, i, j: j < lengths[b])
        if case.packed:
            rules.append(lambda b, i, j: documents[b, i] == documents[b, j])
        if pinned:
            rules.append(lambda b, i, j: ((i - j).abs() < window) | (i < pinned) | (j < pinned))
        elif window:
            rules.append(lambda b, i, j: (i - j).abs() < window)

        def allows(b: Tensor, h: Tensor, i: Tensor, j: Tensor) -> Tensor:
            allowed = rules[0](b, i, j)
            for rule in rules[1:]:
                allowed = allowed & rule(b, i, j)
            return allowed

        return allows if rules else None

    def _score(self) -> Callable[..., Tensor] | None:
        case, slopes, cap, reach = self.case, self.slopes, self.case.cap, T5Bias().distance
        if cap is not None:
            return lambda s, b, h, i, j: cap * torch.tanh(s / cap)
        if case.bias == "alibi":
            return lambda s, b, h, i, j: s - slopes[h] * (i - j if case.causal else (i - j).abs())
        if case.bias == "t5-bias":
            by_offset = self.table.T[:, self._buckets]
            return lambda s, b, h, i, j: s + by_offset[h, (j - i).clamp(-reach, reach) + reach]
        return None

    @cached_property
    def _buckets(self) -> Tensor:
        reach = T5Bias().distance
        return T5Bias().bucket(
            torch.arange(-reach, reach + 1, device=self.device), self.case.causal
        )

    def _dense_mask(self) -> Tensor | None:
        """What FlexAttention's two functions say, written out. None for a plain call."""
        case, (batch, heads, _, _) = self.case, self.case.shape
        if not (case.spec or case.padded or case.packed):
            return self.dense
        b, h = (torch.arange(n, device=self.device) for n in (batch, heads))
        index = b[:, None, None, None], h[:, None, None], self.at[: self.queries, None], self.at
        bias, score = torch.zeros(1, 1, 1, 1, device=self.device), self._score()
        if score is not None:
            bias = score(bias, *index)
        if self._allows is not None:
            bias = torch.where(self._allows(*index), bias, -torch.inf)
        return bias.bfloat16()
