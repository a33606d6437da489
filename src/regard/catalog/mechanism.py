"""Assembles parts into a mechanism, and refuses those that cannot combine."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar, cast

from regard.catalog.entries import CATALOGUE
from regard.connectivity.roles import Causal, Cross
from regard.core.parts import Embedded, Heads, Part, Pattern, Position, Role, Score, Spec, Transform
from regard.errors import RegardError
from regard.heads.multi_head import MultiHead
from regard.mixers.pairwise import Pairwise
from regard.position.none import NoPosition
from regard.scoring.scaled_dot import ScaledDot

P = TypeVar("P")


@dataclass(frozen=True)
class Mechanism:
    """A head layout, transforms of q and k, and one mixer; and what the spec asks of a model."""

    spec: Spec  # With the defaults written out.
    heads: Heads
    transforms: tuple[Transform, ...]
    mixer: Pairwise
    role: Role | None
    embedded: Embedded | None

    def is_causal(self, causal: bool | None) -> bool:
        """Settles a `causal=` argument with the spec's role."""
        if causal is None:
            return isinstance(self.role, Causal)
        if self.role is not None and causal != isinstance(self.role, Causal):
            raise RegardError(
                f"The spec says {self.role}, which conflicts with causal={causal}. Drop one."
            )
        return causal

    def check_cross(self) -> None:
        """Raises if the keys cannot come from another sequence."""
        for part in self.spec.parts:
            if part.name in CATALOGUE and not CATALOGUE[part.name].cross:
                raise RegardError(
                    f"{part.name} cannot be used with cross-attention: it relates the tokens of "
                    f"one sequence, and two sequences share no axis. Leave {part.name} out here."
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
    _check_slots(parts)
    named = {_axis(part) for part in parts}
    if default is not None:
        parts += [part for part in default.parts if _axis(part) not in named]
    implied = [other for part in parts for other in part.implies()]
    for part in [*implied, ScaledDot(), MultiHead()]:
        if all(part.slot != other.slot for other in parts):
            parts.append(part)

    (score,), (heads,) = _of_kind(parts, Score), _of_kind(parts, Heads)
    roles, embedded = _of_kind(parts, Role), _of_kind(parts, Embedded)
    rest = [part for part in parts if part is not score and part is not heads]
    mechanism = Mechanism(
        Spec((score, heads, *rest)),
        heads,
        _of_kind(parts, Transform),
        Pairwise(score, _of_kind(parts, Pattern)),
        roles[0] if roles else None,
        embedded[0] if embedded else None,
    )
    if isinstance(mechanism.role, Cross):
        mechanism.check_cross()
    return mechanism


def _axis(part: Part) -> str:
    """A role stands apart, so that naming a window does not undo a default's causality."""
    return "role" if isinstance(part, Role) else part.axis


def _check_slots(parts: list[Part]) -> None:
    for index, first in enumerate(parts):
        for second in parts[index + 1 :]:
            if first.slot and first.slot == second.slot:
                reason = f"a mechanism has one {first.slot}"
            elif all(isinstance(part, Position) for part in (first, second)) and any(
                isinstance(part, NoPosition) for part in (first, second)
            ):
                reason = "none means no position scheme at all"
            else:
                continue
            raise RegardError(f"{first.name} and {second.name} cannot combine: {reason}. Keep one.")


def _of_kind(parts: list[Part], kind: Callable[..., P]) -> tuple[P, ...]:
    """`kind` is a class. Type checkers take no abstract class for a `type[P]`."""
    return tuple(cast(P, part) for part in parts if isinstance(part, cast(type, kind)))
