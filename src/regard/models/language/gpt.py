"""The decoder-only Transformer of GPT-2 and GPT-3, with settings for their successors' blocks.

Radford et al. (2019), "Language Models are Unsupervised Multitask Learners", section 2.3; Brown et
al. (2020), "Language Models are Few-Shot Learners", table 2.1, arXiv:2005.14165.
"""

from dataclasses import dataclass, replace
from typing import Any, Self, final

from torch import Tensor, nn

from regard.catalog.assembly import assemble
from regard.catalog.mechanism import Mechanism
from regard.catalog.rules import refusal
from regard.connectivity.roles import Causal
from regard.core.arguments import check_choice, check_count, check_fraction, check_positive
from regard.core.host import moved
from regard.core.parts import Spec
from regard.errors import RegardError
from regard.heads.multi_head import MultiHead
from regard.heads.streaming_llm import StreamingLLM
from regard.layers.make import Activation, Make, NormKind
from regard.models.architecture import Scale
from regard.models.language.model import LanguageModel, LanguageSettings, Past
from regard.models.stack import Stack, check_heads, site_spec, stack_widths, table_positions
from regard.position.learned import Learned
from regard.position.rope import RoPE
from regard.position.rope_scaling import RoPEScaling

PRESETS: dict[str, dict[str, Any]] = {
    "gpt2": {"layers": 12, "dim": 768, "heads": 12, "context": 1024, "dropout": 0.1},
    "gpt3": {"layers": 96, "dim": 12_288, "heads": 96, "context": 2048, "dropout": 0.0},
}
_PRESET_VOCABULARY = 50_257
_DEVIATION = 0.02


@final
@dataclass(frozen=True)
class GPTSettings(LanguageSettings):
    name = "gpt"
    layers: int | None = None
    dim: int | None = None
    heads: int | None = None
    hidden: int | None = None  # Of the feed-forward nets.
    context: int | None = None
    dropout: float | None = None
    attention: Spec | None = None
    preset: str | None = None
    norm_kind: NormKind = "layer"
    norm_eps: float = 1e-5
    activation: Activation = "gelu-tanh"
    bias: bool = True
    tied: bool = True  # Whether the table that embeds the tokens also scores the output.
    deviation: float | None = None  # Of the first weights.

    def __post_init__(self) -> None:
        check_count(self.name, layers=self.layers, dim=self.dim, heads=self.heads)
        check_count(self.name, hidden=self.hidden)
        check_count(self.name, 2, context=self.context)
        check_choice(self.name, tuple(PRESETS), preset=self.preset)
        check_fraction(self.name, dropout=self.dropout)
        check_positive(self.name, deviation=self.deviation)
        check_choice(self.name, (True, False), tied=self.tied)
        self.make.check(self.name)

    @property
    def make(self) -> Make:
        return Make("pre", self.norm_kind, self.norm_eps, self.activation, self.bias)

    @property
    def named_context(self) -> int | None:
        return self.context or PRESETS.get(self.preset or "", {}).get("context")

    @property
    def vocabulary(self) -> int | None:
        return _PRESET_VOCABULARY if self.preset else None

    def resolve(self, spec: Spec | None, scale: Scale) -> Self:
        named = self.one_spec(spec) or Spec()
        s = self.filled(**PRESETS.get(self.preset or "", {}))
        s = s.at_scale(scale, layers=scale.layers, heads=4, deviation=scale.deviation)
        assert s.layers and s.dim and s.heads and s.context
        site = self._site(named, s.context, s.layers)
        check_heads(s.dim, s.heads, site)
        return replace(s.filled(hidden=4 * s.dim), attention=site)

    def build(self, vocabulary: int) -> LanguageModel:
        return GPT(self, vocabulary)

    def widths(self) -> list[Self]:
        return stack_widths(self, step=2)

    @property
    def learning_rate(self) -> float:
        assert self.dim
        return 0.006 * 128 / max(self.dim, 128)

    def _site(self, named: Spec, context: int, layers: int) -> Spec:
        if reason := refusal(named, Causal()):
            raise RegardError(f"gpt is causal, so it cannot take '{named}': {reason}")
        position = Learned(context) if self.preset else RoPE()
        mechanism = assemble(site_spec(named, MultiHead() + position, Causal(), layers))
        limit = mechanism.embedded.longest() if mechanism.embedded else None
        if limit is not None and limit < context:
            raise RegardError(
                f"{mechanism.embedded} has {limit} positions, fewer than the context of {context} "
                f"tokens. Give it {context}, or use gpt(context={limit})."
            )
        if (trained := _dynamic_from(mechanism)) and trained < context:
            raise RegardError(
                f"rope-scaling(dynamic) cannot be cached beyond its {trained} trained tokens, and "
                f"gpt generates from a cache of {context}. Give it trained={context}, or use yarn."
            )
        return mechanism.spec


def _dynamic_from(mechanism: Mechanism) -> int | None:
    """The length beyond which the rotation changes with each token, if there is one."""
    scalings = (part for part in mechanism.parts if isinstance(part, RoPEScaling))
    return next((part.trained for part in scalings if part.method == "dynamic"), None)


def _knows_only_offsets(mechanism: Mechanism) -> bool:
    """A rotation that its paper lacks may not commute with a recurrent layer's decay."""
    score = mechanism.mixer.score
    return score.knows_order and set(mechanism.transforms) <= set(score.implies())


class GPT(LanguageModel):
    def __init__(self, s: GPTSettings, vocabulary: int) -> None:
        assert s.layers and s.dim and s.heads and s.hidden and s.context and s.attention
        super().__init__(vocabulary, s.dim, s.context, s.tied)
        self.decoder = Stack(
            s.attention,
            None,
            layers=s.layers,
            dim=s.dim,
            heads=s.heads,
            hidden=s.hidden,
            dropout=s.dropout or 0.0,
            make=s.make,
            scaled=False,
        )
        mechanism = assemble(s.attention)
        self.limit, self.prefix = self.decoder.embed.limit, mechanism.prefix
        self.lossy = mechanism.lossy is not None
        if self.lossy:  # It is scored through its caches.
            self.limit = self.limit or _dynamic_from(mechanism)
        streams = [part for part in mechanism.parts if isinstance(part, StreamingLLM)]
        streaming = any(part.covers() <= s.context for part in streams)
        # A state that decays has no length to outgrow.
        stateful = not self.limit and all(map(_knows_only_offsets, mechanism.kinds))
        self.bounded = not (stateful or (streaming and mechanism.turns is None))
        self._initialise(s.layers, s.deviation or _DEVIATION)

    def new_past(self) -> Past:
        return Past(self.decoder.new_caches())

    def _mix(
        self, x: Tensor, mask: Tensor | None, segments: Tensor | None, past: Past | None
    ) -> Tensor:
        segments = None if segments is None else moved(segments, x.device)
        positions = table_positions(x, mask, segments, past.real if past else 0)
        return self.decoder(self.decoder.embed.place(x, positions), mask, segments, past)

    def _initialise(self, layers: int, deviation: float) -> None:
        """Small weights, and smaller where a branch joins the residual sum, which has 2 a layer.

        What a mechanism adds to the four projections keeps the start that its paper gives it.
        """
        for weight in (*self.parameters(recurse=False), *self.decoder.embed.parameters()):
            nn.init.normal_(weight, std=deviation)
        for name, module in self.decoder.blocks.named_modules():
            joins = name.endswith((".output", ".feed_forward.2"))
            opens = name.endswith((".query", ".key", ".value", ".feed_forward.0"))
            if isinstance(module, nn.Linear) and (joins or opens) and ".scorer" not in name:
                nn.init.normal_(module.weight, std=deviation / (2 * layers if joins else 1) ** 0.5)
                if module.bias is not None:
                    nn.init.zeros_(module.bias)
