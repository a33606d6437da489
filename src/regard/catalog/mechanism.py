"""Assembles parts into a mechanism."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar, cast

from regard.catalog import rules
from regard.connectivity.roles import Causal, Cross, Full
from regard.core.parts import (
    Conditioning,
    Embedded,
    Heads,
    Lending,
    Part,
    Pattern,
    Position,
    Role,
    Scoring,
    Spec,
    Storage,
    Transform,
    Widths,
)
from regard.core.stages import Staged
from regard.errors import RegardError
from regard.heads.multi_head import MultiHead
from regard.mixers.pairwise import Pairwise
from regard.position.rope import RoPE
from regard.scoring.scaled_dot import ScaledDot

P = TypeVar("P")
_ROLES: dict[str, Role] = {"decoder": Causal(), "encoder": Full(), "cross": Cross()}


@dataclass(frozen=True)
class Mechanism:
    """A head layout, transforms of q and k, and one mixer; and what the spec asks of a model."""

    spec: Spec  # With the defaults written out.
    heads: Heads
    conditionings: tuple[Conditioning, ...]
    transforms: tuple[Transform, ...]
    mixer: Pairwise
    role: Role | None  # As named, or as a part demands.
    embedded: Embedded | None
    prefix: int  # How many first tokens see each other in a causal layer.
    needs_positions: bool

    @property
    def keys_are_queries(self) -> bool:
        return any(part.keys_are_queries() for part in _of_kind(self.spec.parts, Lending))

    def borrows(self, depth: int) -> bool | None:
        """Whether the layer at this depth reads an earlier one's keys; None if no layer does."""
        answers = (part.borrows(depth) for part in _of_kind(self.spec.parts, Lending))
        return next((answer for answer in answers if answer is not None), None)

    def roles(self) -> list[str]:
        """The names of the roles in which every part can serve."""
        common = set.intersection(*map(rules.roles, self.spec.parts))
        return [role.name for role in _ROLES.values() if role.name in common]

    def sized(self, widths: Widths) -> "Mechanism":
        return assemble(self.spec.sized(widths))

    def idle_parts(self, length: int) -> list[Part]:
        """The sparse parts that prune nothing from a sequence of this length."""
        return [part for part in self.spec.parts if (part.covers() or 0) >= max(length, 1)]

    def is_causal(self, causal: bool | None) -> bool:
        """Settles a `causal=` argument with the spec's role."""
        if causal is None:
            return isinstance(self.role, Causal)
        if self.role is None and (not causal or Causal.name in self.roles()):
            return causal
        if causal == isinstance(self.role, Causal):
            return causal
        if self.role in self.spec.parts:
            raise RegardError(
                f"The spec says {self.role}, which conflicts with causal={causal}. Drop one."
            )
        reason = refusal(self.spec, Causal() if causal else Full())
        raise RegardError(f"{reason} Leave out causal={causal}.")

    def check_cross(self, placed: bool = False) -> None:
        """Raises if the keys cannot come from another sequence. `placed`: it has positions."""
        # The head layout comes last, so that no part is blamed that the spec only implies.
        for part in sorted(self.spec.parts, key=lambda part: part is self.heads):
            relative = part.uses == "self" and not isinstance(part, Heads)
            if isinstance(part, Cross) or (placed and relative):
                continue
            if reason := rules.conflict(part, Cross()):
                raise RegardError(
                    f"{part.name} cannot be used with cross-attention: {reason}. "
                    f"Leave {part.name} out here."
                )

    def check_no_embedding(self) -> None:
        if self.embedded:
            raise RegardError(
                f"{self.embedded.name} is added to a model's embeddings, which a bare layer does "
                f"not have. Name it in a model: transformer:{self.embedded.name}. Or use rope."
            )


def assemble(spec: Spec, default: Spec | None = None) -> Mechanism:
    """The parts of `spec`, then those of `default` on the axes that it leaves open."""
    parts = list(spec.parts)
    rules.check(parts)
    if default is not None:
        parts += _inherited(parts, default.parts)
    for named in parts:  # The list grows, so an implied part brings its own.
        for part in named.implies():
            if not any(rules.conflict(part, other) for other in parts):
                parts.append(part)
    for part in [ScaledDot(), MultiHead()]:
        if all(part.slot != other.slot for other in parts):
            parts.append(part)
    rules.check(parts)

    (score,), (heads,) = _of_kind(parts, Scoring), _of_kind(parts, Heads)
    rest = [part for part in parts if part is not score and part is not heads]
    patterns, transforms = _of_kind(parts, Pattern), _of_kind(parts, Transform)
    staged = tuple(sorted(_of_kind(parts, Staged), key=lambda part: part.order))
    demanded = [_ROLES[part.uses] for part in parts if part.uses in _ROLES]
    return Mechanism(
        Spec((score, heads, *rest)),
        heads,
        _of_kind(parts, Conditioning),
        transforms,
        Pairwise(score, patterns, staged, _first(_of_kind(parts, Storage))),
        _first(demanded),
        _first(_of_kind(parts, Embedded)),
        max([0, *(pattern.prefix() for pattern in patterns)]),
        bool(patterns or transforms or staged or heads.needs_positions),
    )


def refusal(spec: Spec, role: Role) -> str | None:
    """Why the spec cannot serve in this role, if so."""
    for part in spec.parts:
        if part != role and (reason := rules.conflict(part, role)):
            return f"{part.name} and {role.name} cannot combine: {reason}."
    return None


def _inherited(named: list[Part], defaults: tuple[Part, ...]) -> list[Part]:
    """A default gives way to a named part of its kind, and to one that it cannot combine with."""
    kinds = {_kind(part) for part in named}
    kept: list[Part] = []
    for part in defaults:
        if _kind(part) in kinds:
            continue
        choices = [part, RoPE()] if isinstance(part, Embedded) else [part]
        fitting = [c for c in choices if not any(rules.conflict(c, other) for other in named)]
        kept += [part] if isinstance(part, Role) else fitting[:1]
    return kept


def _kind(part: Part) -> str:
    return part.axis if isinstance(part, Position | Pattern) else part.slot or part.name


def _first(items: Sequence[P]) -> P | None:
    return items[0] if items else None


def _of_kind(parts: Sequence[Part], kind: Callable[..., P]) -> tuple[P, ...]:
    """`kind` is a class. Type checkers take no abstract class for a `type[P]`."""
    return tuple(cast(P, part) for part in parts if isinstance(part, cast(type, kind)))
