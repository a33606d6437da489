"""A score that reads no key, only its position."""

from dataclasses import dataclass
from typing import final

from torch import Tensor, nn

from regard.core.arguments import MOST_ROWS, check_count
from regard.core.counted import known
from regard.core.forms import Dot
from regard.core.heads import Heads
from regard.core.parts import Part
from regard.core.place import Place
from regard.core.scores import Conditioning, Scorer, Scoring
from regard.core.weights import draw_normal, empty_weights
from regard.errors import RegardError
from regard.heads.split import split_heads
from regard.heads.unprojected import Unprojected
from regard.position.counting import count_positions


@final
@dataclass(frozen=True)
class LocationBased(Scoring):
    """s = W z, where W has a row for each of `positions` source positions. Padding is skipped.

    Luong, Pham and Manning (2015), "Effective Approaches to Attention-based Neural Machine
    Translation", section 3.1, arXiv:1508.04025.
    """

    name = "location-based"
    paper = "Luong et al. 2015"
    uses = "cross"
    own_memory = "the rows of its own table of positions"
    whole_sequence = "it counts the source's tokens to find their rows"
    positions: int = 1024

    def __post_init__(self) -> None:
        check_count(self.name, positions=self.positions, most=MOST_ROWS)

    def implies(self) -> tuple[Part, ...]:
        return (Unprojected(),)

    def conflict(self, other: Part) -> str | None:
        if isinstance(other, Heads | Conditioning) and not isinstance(other, Unprojected):
            return f"{self.name} reads no key, so the weights that map the keys would never train"
        return None

    def needs_layer(self) -> str:
        return "has weights"

    def build(self, heads: int, kv_heads: int, query_dim: int, key_dim: int) -> Scorer:
        return Locations(self.positions, heads, query_dim)


class Locations(nn.Module, Scorer):
    """The rows of W stand in for the keys, which makes the score a dot product."""

    def __init__(self, positions: int, heads: int, query_dim: int) -> None:
        super().__init__()
        self.limit, self.heads = positions, heads
        self.weight = empty_weights(positions, heads * query_dim)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        draw_normal(self.weight, (self.weight.shape[1] // self.heads) ** -0.5)

    def key_at(self, k: Tensor, place: Place) -> Tensor:
        counted = place.positions is None
        at = count_positions(k[:, 0], place.key_mask, None) if counted else place.at
        within = k.shape[2] <= self.limit if counted else _surely_below(at, self.limit)
        if place.key_mask is not None:
            at = at * place.key_mask
        may_pass = at.numel() and not within
        if may_pass and (length := int(at.max()) + 1) > self.limit:
            raise RegardError(
                f"location-based has {self.limit} positions, and the source has {length}. "
                f"Use location-based(positions={length}) or more."
            )
        rows = nn.functional.embedding(at.expand(len(k), -1), self.weight)
        return split_heads(rows.to(k.dtype), self.heads)

    def form(self, dim: int) -> Dot:
        return Dot(1.0)


def _surely_below(positions: Tensor, limit: int) -> bool:
    """Positions that only a GPU knows are left to the look-up's own assertion."""
    at = known(positions)
    return not positions.is_cpu if at is None else at.stop <= limit
