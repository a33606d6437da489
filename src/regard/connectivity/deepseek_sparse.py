"""DeepSeek sparse attention: a small indexer chooses the keys for every head."""

from dataclasses import dataclass, replace
from typing import Self, final

import torch
from torch import Tensor, nn

from regard.backends import reference, tiled
from regard.connectivity.choosing import Choosing, best, in_rows, only_keys
from regard.core.arguments import MOST_CHANNELS, MOST_REPEATS, check_count
from regard.core.call import Call
from regard.core.losses import report_loss
from regard.core.parts import Part, Widths
from regard.core.place import Place
from regard.core.precision import widened
from regard.core.stages import Attend, LearnedStage, Mixed, Scene, Site, Stage, Weighted
from regard.core.tile import Tile
from regard.heads.latent import Latent
from regard.heads.split import split_heads
from regard.position.rope import RoPE


@final
@dataclass(frozen=True)
class DeepSeekSparse(Choosing, Weighted):
    """Every head sees the `k` allowed keys with the largest I_ij = sum_h w_ih relu(q_ih . k_j).

    The indexer projects w, `heads` queries and one key from the input, each `width` wide, and
    rotates half of their channels. By default it has half the layer's heads, at their width. Of
    two equal keys the later wins. A bare layer is `latent`, unless another part rules that out.

    The choice passes no gradient. The indexer learns only from its own loss, KL(a || softmax(I))
    over the chosen keys, where a is the heads' mean weight; that loss moves nothing else. regard's
    trainer adds it. In a loop of your own, collect it with `regard.extra_losses`. DeepSeek-AI
    (2025), "DeepSeek-V3.2", section 2.1, arXiv:2512.02556.
    """

    name = "deepseek-sparse"
    paper = "DeepSeek-AI 2025"
    uses = "decoder"
    own_memory = "the index keys that deepseek-sparse keeps beside them"
    k: int = 2048
    heads: int | None = None
    width: int | None = None

    def __post_init__(self) -> None:
        check_count(self.name, k=self.k)
        check_count(self.name, heads=self.heads, most=MOST_REPEATS)
        check_count(self.name, least=4, width=self.width, most=MOST_CHANNELS)

    def implies(self) -> tuple[Part, ...]:
        return (Latent(),)

    def conflict(self, other: Part) -> str | None:
        if other.drops_keys:
            return f"the indexer may go back to any earlier token, and {other.name} drops tokens"
        return None

    def covers(self) -> int:
        return self.k

    def sized(self, widths: Widths) -> Self:
        return replace(
            self,
            heads=self.heads or max(widths.heads // 2, 1),
            width=self.width or max(widths.dim // widths.heads, 4),
        )

    def build(self, site: Site) -> Stage:
        return _Indexer(self.sized(site.widths), site.widths.dim)


class _Indexer(LearnedStage):
    def __init__(self, part: DeepSeekSparse, dim: int) -> None:
        super().__init__()
        assert part.heads and part.width
        self.k, self.heads, self.scale = part.k, part.heads, (part.heads * part.width) ** -0.5
        self.rope = RoPE(channels=part.width // 4 * 2)
        self.query = nn.Linear(dim, part.heads * part.width, bias=False)
        self.key = nn.Linear(dim, part.width, bias=False)
        self.norm = nn.LayerNorm(part.width, eps=1e-6)
        self.head_weights = nn.Linear(dim, part.heads, bias=False)

    def remember(self, x: Tensor, place: Place) -> dict[str, Tensor]:
        key = self.key(_input(x, place))
        return {"index keys": self.rope(self.norm(key).to(key.dtype)[:, None], Place(place.at))}

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        if call.shape[3] > self.k:
            with torch.no_grad():
                index = self._index(scene)
                chosen = [self._choose(call, index, rows) for rows in in_rows(call)]
            call = only_keys(call, torch.cat(chosen, dim=2))
        report_loss(self, lambda: self._loss(replace(call, dropout=None), scene))
        return attend(call)

    def _index(self, scene: Scene) -> "_Index":
        assert scene.x is not None
        x = _input(scene.x, scene.place)
        q = self.rope(split_heads(self.query(x), self.heads), Place(scene.place.at))
        w = split_heads(self.head_weights(x), self.heads) * self.scale
        return _Index(q, scene.memory.extras["index keys"], w)

    def _choose(self, call: Call, index: "_Index", rows: slice) -> Tensor:
        tile = self._tile(call, rows)
        ratings = torch.where(_allowed(call, tile), index(tile), -torch.inf)
        return best(ratings, self.k).int()

    def _loss(self, call: Call, scene: Scene) -> Tensor:
        """For each query, [batch, time]. It is 0 for padding."""
        index, real = self._index(scene), scene.place.key_mask
        tiles = [self._tile(call, rows) for rows in in_rows(call)]

        def of(tile: Tile) -> Tensor:
            allowed = _allowed(call, tile)
            if real is not None:
                allowed = allowed & real[:, None, tile.queries, None]
            with torch.no_grad():  # Some normalisers give signed weights, or sums other than 1.
                target = reference.weights(call, tile).abs().sum(1, keepdim=True)
            return _divergence(target, index(tile), allowed)[:, 0]

        return torch.cat(tiled.each_of(tiles, of), dim=1)

    def _tile(self, call: Call, rows: slice) -> Tile:
        """These queries and the keys up to the last of them, but k keys if there are so many."""
        _, _, queries, keys = call.shape
        return call.tile(rows, slice(0, min(max(rows.stop + keys - queries, self.k), keys)))


@dataclass(frozen=True)
class _Index:
    q: Tensor  # [batch, head, query, width]
    k: Tensor  # [batch, 1, key, width]
    w: Tensor  # [batch, head, query, 1]

    def __call__(self, tile: Tile) -> Tensor:
        """I_ij: [batch, 1, query, key], in at least float32."""
        each = (self.q[:, :, tile.queries] @ self.k[:, :, tile.keys].mT).relu()
        wide = widened(each.dtype)
        return (each * self.w[:, :, tile.queries]).sum(1, keepdim=True, dtype=wide)


def _input(x: Tensor, place: Place) -> Tensor:
    """Cut off from the model's gradients, and from any NaN in the padding."""
    return x.detach() if place.key_mask is None else x.detach().where(place.key_mask[..., None], 0)


def _allowed(call: Call, tile: Tile) -> Tensor:
    """The keys that any head may see: [batch or 1, 1, query, key]."""
    return reference.allowed_keys(call, tile).any(1, keepdim=True)


def _divergence(target: Tensor, logits: Tensor, allowed: Tensor) -> Tensor:
    """KL(target / its sum || softmax(logits)) over the allowed keys; 0 if there is none."""
    target = nn.functional.normalize(torch.where(allowed, target.to(logits.dtype), 0), p=1, dim=-1)
    logs = torch.where(allowed, logits, torch.finfo(logits.dtype).min).log_softmax(-1)
    return (torch.xlogy(target, target) - target * torch.where(allowed, logs, 0)).sum(-1)
