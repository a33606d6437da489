"""Assembles parts into a mechanism."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import TypeVar, cast

from regard.catalog import rules
from regard.catalog.defaults import inherited
from regard.connectivity.roles import Causal, Cross, Full
from regard.core.circle import Circle
from regard.core.parts import (
    Conditioning,
    Embedded,
    Heads,
    Lending,
    Part,
    Pattern,
    Role,
    Scoring,
    Spec,
    Storage,
    Transform,
    Widths,
)
from regard.core.recurrence import Decay, Features, OfState, Recurrence, Update
from regard.core.stages import Spreading, Staged
from regard.domain.grid import with_one_grid
from regard.errors import RegardError
from regard.heads.cross_layer import CrossLayer
from regard.heads.multi_head import MultiHead
from regard.implementation.chunkwise import Chunkwise
from regard.mixers.pairwise import Pairwise
from regard.mixers.recurrent import Recurrent
from regard.scoring.scaled_dot import ScaledDot
from regard.subquadratic.gated_deltanet import GatedDeltaNet
from regard.subquadratic.gla import GLA
from regard.subquadratic.hybrid import Hybrid
from regard.subquadratic.linear import Linear

P = TypeVar("P")
_ROLES: dict[str, Role] = {"decoder": Causal(), "encoder": Full(), "cross": Cross()}
# The layer that a piece of a recurrence goes into if the spec names none. The first match counts.
_HOSTS: dict[type, Recurrence] = {
    Update: GatedDeltaNet(),
    Decay: GLA(),
    Features: Linear(),
    Chunkwise: GatedDeltaNet(),
}


@dataclass(frozen=True)
class Mechanism:
    """A head layout, transforms of q and k, and one mixer; and what the spec asks of a model."""

    spec: Spec  # With the defaults written out.
    heads: Heads
    conditionings: tuple[Conditioning, ...]
    transforms: tuple[Transform, ...]
    mixer: Pairwise | Recurrent
    role: Role | None  # As named, or as a part demands.
    embedded: Embedded | None
    prefix: int  # How many first tokens see each other in a causal layer.
    needs_positions: bool
    spreading: Spreading | None
    turns: "Turns | None" = None  # Of a hybrid, whose heads and mixer are those of its first layer.

    def at(self, depth: int) -> "Mechanism":
        """The mechanism of the layer at this depth of a stack."""
        if self.turns is None:
            return self
        mechanism, depth = self.turns.at(depth)
        return mechanism.at(depth)

    def circle(self) -> Circle | None:
        """The processes that share each sequence, if this one does not hold it all."""
        return None if self.spreading is None else self.spreading.circle()

    @property
    def kinds(self) -> tuple["Mechanism", ...]:
        """The mechanisms that a stack's layers have: this one, or those of a hybrid."""
        return (self,) if self.turns is None else self.turns.first.kinds + self.turns.second.kinds

    @property
    def period(self) -> int:
        """After this many layers, a hybrid's mechanisms repeat, or one mechanism's pattern does."""
        if (turns := self.turns) is None:
            return math.lcm(*(part.period() for part in self.spec.parts))
        first, second = (m.period if m.turns else 1 for m in (turns.first, turns.second))
        return turns.every * math.lcm(first // math.gcd(first, turns.every - 1), second)

    @property
    def parts(self) -> tuple[Part, ...]:
        """Those of the spec, and those inside a hybrid."""
        return tuple(dict.fromkeys(p for kind in (self, *self.kinds) for p in kind.spec.parts))

    @property
    def lossy(self) -> Storage | None:
        """Of the caches that lose something, the one that does so first."""
        losing = [s for s in _of_kind(self.parts, Storage) if s.exact_for() is not None]
        return min(losing, key=lambda storage: storage.exact_for() or 0, default=None)

    @property
    def keys_are_queries(self) -> bool:
        return any(part.keys_are_queries() for part in _of_kind(self.spec.parts, Lending))

    def borrows(self, depth: int) -> bool | None:
        """Whether the layer at this depth reads an earlier one's keys; None if no layer does."""
        if self.turns is not None:
            mechanism, depth = self.turns.at(depth)
            return mechanism.borrows(depth)
        answers = (part.borrows(depth) for part in _of_kind(self.spec.parts, Lending))
        return next((answer for answer in answers if answer is not None), None)

    def roles(self) -> list[str]:
        """The names of the roles in which every part can serve."""
        common = set.intersection(*map(rules.roles, self.spec.parts))
        return [role.name for role in _ROLES.values() if role.name in common]

    def sized(self, widths: Widths) -> "Mechanism":
        return assemble(self.spec.sized(widths))

    def longest(self) -> int | None:
        """The longest sequence that every part takes, if some part sets a limit."""
        return min((limit for part in self.parts if (limit := part.longest())), default=None)

    def idle_parts(self, length: int) -> list[Part]:
        """The sparse parts that prune nothing from a sequence of this length."""
        return [part for part in self.parts if (part.covers() or 0) >= max(length, 1)]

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
        for part in sorted(self.spec.parts, key=_perhaps_implied):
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


@dataclass(frozen=True)
class Turns:
    first: Mechanism
    second: Mechanism
    every: int  # One layer in this many has the second.

    def at(self, depth: int) -> tuple[Mechanism, int]:
        """A layer's mechanism, and the layer's index among those that have it."""
        rounds, turn = divmod(depth, self.every)
        return (self.second, rounds) if turn == self.every - 1 else (self.first, depth - rounds)


def assemble(spec: Spec, default: Spec | None = None) -> Mechanism:
    """The parts of `spec`, then those of `default` on the axes that it leaves open."""
    rules.check_no_arrangement(spec.parts)
    parts = list(with_one_grid(spec).parts)
    if hybrid := _first(_of_kind(parts, Hybrid)):
        parts.remove(hybrid)
        return _alternate(hybrid, parts, default)
    rules.check(parts)
    if not _of_kind(parts, Recurrence):
        parts += [host for kind, host in _HOSTS.items() if _of_kind(parts, kind)][:1]
    if default is not None:
        parts += inherited(parts, default.parts)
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
    return Mechanism(
        Spec((score, heads, *rest)),
        heads,
        _of_kind(parts, Conditioning),
        transforms,
        _mixer(score, parts),
        _demanded(parts),
        _first(_of_kind(parts, Embedded)),
        max([0, *(pattern.prefix() for pattern in patterns)]),
        bool(patterns or transforms or _of_kind(parts, Staged) or heads.needs_positions),
        _first(_of_kind(parts, Spreading)),
    )


def _mixer(score: Scoring, parts: Sequence[Part]) -> Pairwise | Recurrent:
    staged = tuple(sorted(_of_kind(parts, Staged), key=lambda part: part.order))
    if not isinstance(score, Recurrence):
        return Pairwise(score, _of_kind(parts, Pattern), staged, _first(_of_kind(parts, Storage)))
    chunkwise = _first(_of_kind(parts, Chunkwise))
    return Recurrent(
        score,
        _first(_of_kind(parts, Features)),
        _first(_of_kind(parts, Decay)),
        _first(_of_kind(parts, Update)),
        _of_kind(parts, Transform),
        staged,
        chunkwise.size if chunkwise else None,
    )


def _alternate(hybrid: Hybrid, beside: list[Part], default: Spec | None) -> Mechanism:
    """Each of a hybrid's specs takes the parts beside it that it can, and then the defaults."""
    rules.check([hybrid, *(p for p in beside if isinstance(p, Role | Hybrid))])
    mixed = not all(map(_knows_order, hybrid.specs))
    reasons = [[_objection(spec, part, mixed) for part in beside] for spec in hybrid.specs]
    for part, *objections in zip(beside, *reasons, strict=True):
        if all(objections):
            raise RegardError(
                f"Neither spec of hybrid can take {part.name}. {' '.join(map(str, objections))} "
                "Leave it out, or name two specs: hybrid(first, second)."
            )
    taken = [compress(beside, [no is None for no in objections]) for objections in reasons]
    first, second = (
        assemble(spec + Spec(tuple(parts)), default)
        for spec, parts in zip(hybrid.specs, taken, strict=True)
    )
    if all(_of_kind(each.parts, CrossLayer) for each in (first, second)):
        raise RegardError("Only one spec of hybrid can have cross-layer: a stack lends one cache.")
    if first.spreading != second.spreading:
        raise RegardError(
            f"Only one spec of hybrid has {first.spreading or second.spreading}, which gives every "
            "layer a share of the sequence, and the other would read that as a whole one. "
            "Leave it out, or name two specs that both take it."
        )

    # What concerns the whole stack stands beside the hybrid.
    both = dict.fromkeys(first.spec.parts + second.spec.parts)
    common = [part for kind in (Embedded, Role) for part in both if isinstance(part, kind)]
    own = [Spec(tuple(p for p in m.spec.parts if p not in common)) for m in (first, second)]
    parts = [replace(hybrid, first=own[0], second=own[1]), *common]
    rules.check(parts)
    return replace(
        first,
        spec=Spec(tuple(parts)),
        role=_demanded(parts),
        embedded=_first(_of_kind(parts, Embedded)),
        prefix=max(first.prefix, second.prefix),
        turns=Turns(first, second, hybrid.every),
    )


def _knows_order(spec: Spec) -> bool:
    return any(part.knows_order for part in spec.parts)


def _objection(spec: Spec, part: Part, mixed: bool) -> str | None:
    """In a `mixed` hybrid, rotations and head layouts are meant for the layers that keep keys."""
    if mixed and isinstance(part, Transform | Heads) and _knows_order(spec):
        return f"{spec.parts[0].name} keeps a state, and takes {part.name} only inside the hybrid."
    try:
        assemble(spec + part)
    except RegardError as error:
        return str(error).removesuffix(" Keep one.")
    return None


def _perhaps_implied(part: Part) -> tuple[bool, ...]:
    """An order in which to blame parts, so that none is blamed that the spec only implies."""
    return isinstance(part, Heads), not isinstance(part, OfState), isinstance(part, Recurrence)


def _demanded(parts: Sequence[Part]) -> Role | None:
    return _first([_ROLES[part.uses] for part in parts if part.uses in _ROLES])


def refusal(spec: Spec, role: Role) -> str | None:
    """Why the spec cannot serve in this role, if so."""
    rules.check_no_arrangement(spec.parts)
    for part in spec.parts:
        if part != role and (reason := rules.conflict(part, role)):
            return f"{part.name} and {role.name} cannot combine: {reason}."
    return None


def _first(items: Sequence[P]) -> P | None:
    return items[0] if items else None


def _of_kind(parts: Sequence[Part], kind: Callable[..., P]) -> tuple[P, ...]:
    """`kind` is a class. Type checkers take no abstract class for a `type[P]`."""
    return tuple(cast(P, part) for part in parts if isinstance(part, cast(type, kind)))
