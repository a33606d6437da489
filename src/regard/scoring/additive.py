"""The scores that pass the query and the key through one hidden layer."""

from dataclasses import dataclass
from typing import final

from torch import Tensor, nn

from regard.core.arguments import MOST_CHANNELS, check_count
from regard.core.forms import Additive
from regard.core.parts import Part
from regard.core.scores import Scorer, Scoring
from regard.core.weights import empty_weights
from regard.heads.unprojected import Unprojected
from regard.scoring.per_head import draw_per_head, per_head


@dataclass(frozen=True)
class _HiddenLayerScore(Scoring):
    own_channels = "it maps them before they meet"
    hidden: int | None = None  # By default, as wide as a query head.

    def __post_init__(self) -> None:
        check_count(self.name, hidden=self.hidden, most=MOST_CHANNELS)

    def implies(self) -> tuple[Part, ...]:
        return (Unprojected(),)

    def needs_layer(self) -> str:
        return "has weights"

    def mapped_width(self, query_dim: int) -> int:
        return self.hidden or query_dim


@final
@dataclass(frozen=True)
class Bahdanau(_HiddenLayerScore):
    """s_j = v . tanh(W z + U h_j + b), where a decoder's z is its state before the step.

    Bahdanau, Cho and Bengio (2014), "Neural Machine Translation by Jointly Learning to Align and
    Translate", appendix A.1.2, arXiv:1409.0473.
    """

    name = "bahdanau"
    paper = "Bahdanau et al. 2014"
    asks_before_step = True

    def build(self, heads: int, kv_heads: int, query_dim: int, key_dim: int) -> Scorer:
        return HiddenLayer(heads, kv_heads, query_dim, key_dim, self.hidden or query_dim, bias=True)


@final
@dataclass(frozen=True)
class LuongConcat(_HiddenLayerScore):
    """s_j = v . tanh(W [z; h_j]), where a decoder's z is its state after the step.

    Luong, Pham and Manning (2015), "Effective Approaches to Attention-based Neural Machine
    Translation", section 3.1, arXiv:1508.04025. W is held as two blocks of columns.
    """

    name = "luong-concat"
    paper = "Luong et al. 2015"

    def build(self, heads: int, kv_heads: int, query_dim: int, key_dim: int) -> Scorer:
        return HiddenLayer(
            heads, kv_heads, query_dim, key_dim, self.hidden or query_dim, bias=False
        )


class HiddenLayer(nn.Module, Scorer):
    def __init__(
        self, heads: int, kv_heads: int, query_dim: int, key_dim: int, hidden: int, bias: bool
    ) -> None:
        super().__init__()
        self.query_weight = empty_weights(heads, hidden, query_dim)
        self.key_weight = empty_weights(kv_heads, hidden, key_dim)
        self.bias = empty_weights(kv_heads, 1, hidden) if bias else None
        self.vector = empty_weights(heads, hidden)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        draw_per_head(self.query_weight, self.key_weight, self.vector)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def query(self, q: Tensor) -> Tensor:
        return per_head(q, self.query_weight)

    def key(self, k: Tensor) -> Tensor:
        hidden = per_head(k, self.key_weight)
        return hidden if self.bias is None else hidden + self.bias.to(hidden.dtype)

    def form(self, dim: int) -> Additive:
        return Additive(self.vector)
