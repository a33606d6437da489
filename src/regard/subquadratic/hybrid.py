"""Two mechanisms that take turns in a stack of layers."""

from dataclasses import dataclass, replace
from typing import Self, final

from regard.core.arguments import check_count
from regard.core.parts import Part, Spec, Uses, Widths, common_uses
from regard.errors import RegardError
from regard.heads.latent import Latent
from regard.position.none import NoPosition
from regard.subquadratic.kimi_delta import KimiDelta

_RATIO, _MOST = 3, 127
_DEEPEST = 3  # Each level of hybrids within hybrids multiplies the work of assembling them.
# Neither its own rotation, nor a position scheme of the model's.
_UNPLACED_LATENT = Latent(position=Spec((NoPosition(),))) + NoPosition()


@final
@dataclass(frozen=True)
class Hybrid(Part):
    """Of every `ratio` + 1 layers, the last has the `second` spec and the others the `first`.

    By default three kimi-delta layers come before one latent layer without positions, so only a
    quarter of the caches grow. In a model of fewer than four layers the default ratio leaves the
    last layer to `second`. A part named beside hybrid goes to each spec that accepts it. A bare
    layer is the one at its `depth`. Kimi Team (2025), "Kimi Linear", section 4, arXiv:2510.26692.
    """

    name = "hybrid"
    axis = "subquadratic"
    paper = "Kimi Team 2025"
    slot = "hybrid"
    first: Spec | None = None
    second: Spec | None = None
    ratio: int | None = None

    def __post_init__(self) -> None:
        check_count(self.name, ratio=self.ratio, most=_MOST)
        for name, default in (("first", KimiDelta()), ("second", _UNPLACED_LATENT)):
            given = getattr(self, name)
            if not isinstance(given, Part | Spec | None):
                raise RegardError(
                    f"hybrid: {name} must be a part or a sum of parts, such as KimiDelta(), but is "
                    f"{given!r}. As text, write the whole spec: 'hybrid(kimi-delta, latent)'."
                )
            object.__setattr__(self, name, Spec() + (default if given is None else given))
        if _levels(self) > _DEEPEST:
            raise RegardError(f"Hybrids may nest {_DEEPEST} deep at most. Name fewer mechanisms.")

    @property
    def specs(self) -> tuple[Spec, Spec]:
        assert self.first is not None and self.second is not None
        return self.first, self.second

    @property
    def uses(self) -> Uses:  # type: ignore[override]
        if uses := common_uses(part for spec in self.specs for part in spec.parts):
            return uses
        raise RegardError(
            f"The two specs of {self} serve no role in common: one stack cannot be both causal "
            "and not. Choose two that 'regard list' shows in the same role."
        )

    @property
    def every(self) -> int:
        """One layer in this many has the second spec."""
        return (self.ratio or _RATIO) + 1

    def needs_layer(self) -> str:
        return "gives the layers of a stack different mechanisms"

    def sized(self, widths: Widths) -> Self:
        first, second = (spec.sized(widths) for spec in self.specs)
        return replace(self, first=first, second=second, ratio=self.every - 1)

    def among(self, layers: int) -> Self:
        """The part for a stack of so many layers, in which both its specs must get a turn."""
        ratio = self.ratio or max(min(_RATIO, layers - 1), 1)
        if layers <= ratio:
            lower = f", or set ratio={layers - 1}" if layers > 1 else ""
            raise RegardError(
                f"hybrid gives its second spec to layer {ratio + 1}, but has only {layers} to "
                f"fill. Use at least {ratio + 1} layers{lower}."
            )
        seconds = layers // (ratio + 1)
        first, second = map(in_stack, self.specs, (layers - seconds, seconds))
        return replace(self, first=first, second=second, ratio=ratio)


def in_stack(spec: Spec, layers: int) -> Spec:
    """The spec, with any hybrid fitted to a stack of so many layers."""
    return Spec(tuple(p.among(layers) if isinstance(p, Hybrid) else p for p in spec.parts))


def _levels(part: Part) -> int:
    if not isinstance(part, Hybrid):
        return 0
    return 1 + max([0, *(_levels(inner) for spec in part.specs for inner in spec.parts)])
