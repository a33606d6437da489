"""Multi-head latent attention."""

from dataclasses import dataclass, replace
from typing import Self, final

import torch
from torch import Tensor, nn

from regard.backends.linear import Linear
from regard.core.arguments import MOST_CHANNELS, check_count
from regard.core.call import Call
from regard.core.heads import Heads, Projections
from regard.core.parts import Part, Spec, Widths
from regard.core.place import Place
from regard.core.positions import Transform
from regard.core.stages import Attend, Mixed, Scene, Stage
from regard.errors import RegardError
from regard.heads.split import head_width, merge_heads, split_heads
from regard.position.none import NoPosition
from regard.position.rope import RoPE
from regard.scoring.rms import RMSNorm


@final
@dataclass(frozen=True)
class Latent(Heads):
    """c = rms(W x); each head's key is [U_k c; rope(W_r x)] and its value U_v c.

    Only c, of width `rank`, and the `rotary` channels, which all heads share, are cached. With a
    cache U_k moves to the query's side and U_v to the result's, so nothing is expanded. By default
    rank is D / 4 and rotary half a head, and one matrix makes the queries; `query_rank` factors
    it. `position` is rope, rope-scaling or none. DeepSeek-AI (2024), "DeepSeek-V2", section 2.1,
    arXiv:2405.04434.
    """

    name = "latent"
    paper = "DeepSeek-AI 2024"
    uses = "self"
    needs_positions = True
    rank: int | None = None
    rotary: int | None = None
    query_rank: int | None = None
    position: Spec | None = None

    def __post_init__(self) -> None:
        check_count(self.name, rank=self.rank, query_rank=self.query_rank, most=MOST_CHANNELS)
        check_count(self.name, least=2, rotary=self.rotary, most=MOST_CHANNELS)
        if isinstance(self.position, Part):
            object.__setattr__(self, "position", Spec((self.position,)))
        named = (self.position.parts if self.position else ()) or (NoPosition(),)
        if len(named) > 1 or not isinstance(named[0], Transform | NoPosition):
            raise RegardError(
                f"latent: position must be rope, rope-scaling or none, but is '{self.position}'."
            )

    def needs_layer(self) -> str:
        return "has weights"

    def conflict(self, other: Part) -> str | None:
        if isinstance(other, Transform):
            return (
                "keys that come from the latent cannot rotate, so latent has rotary channels of "
                f"its own; set them with latent(position={other.name})"
            )
        if other.own_channels:
            return (
                f"latent caches no head's own keys, and {other.name} needs them, "
                f"as {other.own_channels}"
            )
        return None

    def sized(self, widths: Widths) -> Self:
        return replace(
            self,
            rank=self.rank or max(widths.dim // 4, 2),
            rotary=self.rotary or max(head_width(widths.dim, widths.heads) // 4 * 2, 2),
            position=self.position or Spec((RoPE(layout="interleaved"),)),
        )

    def build(self, widths: Widths) -> Projections:
        return _Projections(self.sized(widths), widths)


class _Projections(Projections, Stage):
    """With a cache, attention runs on the latents; as a stage, this then expands its result."""

    def __init__(self, part: Latent, widths: Widths) -> None:
        super().__init__()
        assert part.rank and part.rotary and part.position
        dim, heads, width = widths.dim, widths.heads, head_width(widths.dim, widths.heads)
        self.heads, self.kv_heads, self.output_dim = heads, 1, dim
        self.query_dim = self.key_dim = width + part.rotary
        self.value_dim, self.rank, self.position = width, part.rank, part.position.parts[0]

        self.query = nn.Sequential()
        if part.query_rank:
            self.query.append(Linear(dim, part.query_rank, widths.bias))
            self.query.append(RMSNorm(part.query_rank))
        self.query.append(Linear(part.query_rank or dim, heads * self.query_dim, bias=False))
        self.down = Linear(dim, part.rank + part.rotary, widths.bias)
        self.norm = RMSNorm(part.rank)
        self.up = Linear(part.rank, heads * 2 * width, bias=False)  # [U_k; U_v], head by head.
        self.output = Linear(dim, dim, widths.bias)

    def queries(self, x: Tensor, place: Place) -> Tensor:
        q = split_heads(self.query(x), self.heads)
        plain, turned = q[..., : self.value_dim], self._turn(q[..., self.value_dim :], place)
        if place.cached:
            plain = torch.einsum("bhtn,hnr->bhtr", plain, self._up()[0])
        return torch.cat([plain, turned], dim=-1)

    def keys_and_values(self, x: Tensor, place: Place) -> tuple[Tensor, Tensor]:
        down = self.down(x)
        c, turned = (
            self.norm(down[..., : self.rank]),
            self._turn(down[:, None, :, self.rank :], place),
        )
        if place.cached:
            k = torch.cat([c[:, None], turned], dim=-1)
            return k, k[..., : self.rank]
        plain, v = split_heads(self.up(c), self.heads).chunk(2, dim=-1)
        return torch.cat([plain, turned.expand(-1, self.heads, -1, -1)], dim=-1), v

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        mixed = attend(call)
        if not scene.place.cached:
            return mixed
        return mixed.then(lambda out: torch.einsum("bhtr,hnr->bhtn", out, self._up()[1]))

    def merge(self, mixed: Tensor) -> Tensor:
        return self.output(merge_heads(mixed))

    def _up(self) -> tuple[Tensor, ...]:
        return self.up.weight.unflatten(0, (self.heads, 2, self.value_dim)).unbind(1)

    def _turn(self, x: Tensor, place: Place) -> Tensor:
        return self.position(x, place) if isinstance(self.position, Transform) else x
