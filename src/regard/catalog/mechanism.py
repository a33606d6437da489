"""A mechanism: the parts of a spec, sorted by the work that they do in a layer."""

import math
from dataclasses import dataclass

from regard.catalog import rules
from regard.connectivity.roles import Causal, Cross, Full
from regard.core.circle import Circle
from regard.core.heads import Heads, Lending, Storage
from regard.core.parts import Part, Role, Spec, of_kind
from regard.core.positions import Embedded, Transform
from regard.core.recurrence import OfState, Recurrence
from regard.core.scores import Conditioning
from regard.core.stages import Spreading
from regard.errors import RegardError
from regard.mixers.pairwise import Pairwise
from regard.mixers.recurrent import Recurrent

# The role that a part demands by its `uses`, if it serves only one.
DEMANDED: dict[str, Role] = {"decoder": Causal(), "encoder": Full(), "cross": Cross()}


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
        losing = [s for s in of_kind(self.parts, Storage) if s.exact_for() is not None]
        return min(losing, key=lambda storage: storage.exact_for() or 0, default=None)

    @property
    def keys_are_queries(self) -> bool:
        return any(part.keys_are_queries() for part in of_kind(self.spec.parts, Lending))

    def borrows(self, depth: int) -> bool | None:
        """Whether the layer at this depth reads an earlier one's keys; None if no layer does."""
        if self.turns is not None:
            mechanism, depth = self.turns.at(depth)
            return mechanism.borrows(depth)
        answers = (part.borrows(depth) for part in of_kind(self.spec.parts, Lending))
        return next((answer for answer in answers if answer is not None), None)

    def roles(self) -> list[str]:
        """The names of the roles in which every part can serve."""
        common = set.intersection(*map(rules.roles, self.spec.parts))
        return [role.name for role in DEMANDED.values() if role.name in common]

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
        reason = rules.refusal(self.spec, Causal() if causal else Full())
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


def _perhaps_implied(part: Part) -> tuple[bool, ...]:
    """An order in which to blame parts, so that none is blamed that the spec only implies."""
    return isinstance(part, Heads), not isinstance(part, OfState), isinstance(part, Recurrence)
