"""A stack of Transformer blocks: an encoder, a translator's decoder, or all of a GPT."""

from dataclasses import replace
from typing import Any, TypeVar

from torch import Tensor, nn

from regard.catalog.assembly import assemble
from regard.core.memory import Cache, Shared
from regard.core.parts import Role, Spec
from regard.core.positions import Embedded
from regard.heads.multi_head import MultiHead
from regard.heads.split import head_width
from regard.layers.attention import Attention
from regard.layers.block import Block
from regard.layers.embedding import Embedding
from regard.layers.make import Make
from regard.models.architecture import Architecture, without
from regard.models.state import State
from regard.position.counting import count_positions
from regard.scoring.parameter_free import ParameterFree
from regard.scoring.pointer import Pointer
from regard.subquadratic.hybrid import in_stack

A = TypeVar("A", bound=Architecture)


def site_spec(named: Spec, default: Spec, role: Role, layers: int) -> Spec:
    """What a site runs: the named parts, and the default's on the axes that they leave open."""
    if any(isinstance(part, ParameterFree) for part in named.parts):
        default = without(default, MultiHead)  # Projections would give it parameters.
    spec = assemble(in_stack(without(named, Role), layers), default + role).spec
    return without(spec, Role) + role  # Last, where resolving the result again would put it.


def check_heads(dim: int, heads: int, *sites: Spec) -> None:
    """The heads share out the width, unless each site says how wide they are."""
    kinds = (kind for site in sites for kind in assemble(site).kinds)
    if not all(kind.heads.named_head_dim() for kind in kinds):
        head_width(dim, heads)


def stack_widths(settings: A, step: int = 1) -> list[A]:
    """Resolved settings with heads wider by `step` each time, and feed-forward nets to match."""
    dim, heads, hidden = (vars(settings)[name] for name in ("dim", "heads", "hidden"))
    sizes: list[dict[str, Any]] = [
        {"dim": width, "hidden": hidden and max(1, round(hidden * width / dim))}
        for width in range(2 * heads, 4097, step * heads)
    ]
    return [replace(settings, **each) for each in sizes]


def table_positions(
    x: Tensor, mask: Tensor | None, segments: Tensor | None = None, seen: Tensor | int = 0
) -> Tensor:
    """Padding gets position 0: after a full table's last token it would stand past the end."""
    positions = count_positions(x, mask, segments, seen)
    return positions if mask is None else positions.where(mask, 0)


class Stack(nn.Module):
    def __init__(
        self,
        own: Spec,
        cross: Spec | None,
        *,
        layers: int,
        dim: int,
        heads: int,
        hidden: int,
        dropout: float,
        make: Make,
        scaled: bool = True,
    ) -> None:
        """`scaled` multiplies the tokens' embeddings by √dim."""
        super().__init__()
        self.embed = Embedding(dim, assemble(own).embedded, dropout, scaled)
        # Only the last block points.
        crosses = [cross and without(cross, Pointer)] * (layers - 1) + [cross]
        self.blocks = nn.ModuleList(
            Block(
                Attention(without(own, Embedded), dim, heads, bias=make.bias, depth=depth),
                Attention(cross, dim, heads, bias=make.bias, depth=depth) if cross else None,
                hidden,
                make,
                dropout,
            )
            for depth, cross in enumerate(crosses)
        )
        self.norm = make.new_norm(dim) if make.norm == "pre" else nn.Identity()

    def new_caches(self) -> dict[str, Cache]:
        caches = {}
        for depth, block in enumerate(self.blocks):
            assert isinstance(block, Block)
            caches[f"self {depth}"] = block.attention.new_cache()
            if block.cross is not None:
                caches[f"cross {depth}"] = block.cross.new_cache()
        return caches

    def forward(
        self,
        x: Tensor,
        key_mask: Tensor | None = None,
        segments: Tensor | None = None,
        state: State | None = None,
    ) -> Tensor:
        """From embedded tokens to features. `state` holds the caches, and any context."""
        state = state or State()
        own: dict[str, Any] = {"key_mask": key_mask, "segments": segments, "shared": Shared()}
        cross: dict[str, Any] = {"context": state.context, "key_mask": state.context_mask}
        cross["shared"] = Shared()
        for depth, block in enumerate(self.blocks):
            own["cache"] = state.caches.get(f"self {depth}")
            cross["cache"] = state.caches.get(f"cross {depth}")
            x = block(x, own, cross)
        return self.norm(x)
