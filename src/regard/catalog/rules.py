"""Which parts cannot combine, and why. Rules that concern one part stand in that part."""

from collections import Counter
from collections.abc import Sequence

from regard.core.arrangement import Arrangement
from regard.core.parts import ROLES, Part, Pattern, Role, Spec
from regard.core.positions import Position
from regard.errors import RegardError
from regard.position.none import NoPosition

_MOST_ALIKE = 4  # Patterns may repeat, but their ranges of keys multiply.
_BECAUSE = {
    "self": "{} relates the tokens of one sequence, and two sequences share no axis",
    "decoder": "{} is defined by order in one sequence, and only looks back",
    "encoder": "{} lets later tokens change earlier outputs, within one sequence",
    "cross": "{} serves a decoder that reads another sequence",
    "noncausal": "{} mixes later keys with earlier ones before any query reads them",
}


def check(parts: Sequence[Part]) -> None:
    for name, count in Counter(part.name for part in parts).items():
        if count > _MOST_ALIKE:
            raise RegardError(f"The spec names {name} {count} times. Keep one.")
    for index, first in enumerate(parts):
        for second in parts[index + 1 :]:
            if reason := conflict(first, second):
                raise RegardError(
                    f"{first.name} and {second.name} cannot combine: {reason}. Keep one."
                )


def check_no_arrangement(parts: Sequence[Part]) -> None:
    """A model that has a place for one takes it out of the spec that it gives its layers."""
    for part in parts:
        if isinstance(part, Arrangement):
            raise RegardError(
                f"{part.name} {part.does}, which no attention layer can do. "
                f"Name it in a model such as {part.example}, or build regard.nn.{part.module}."
            )


def conflict(first: Part, second: Part) -> str | None:
    if first.slot and first.slot == second.slot:
        return f"a mechanism has one {first.slot}"
    if first.name == second.name and not isinstance(first, Pattern):
        return "a mechanism has it once"
    both_positions = isinstance(first, Position) and isinstance(second, Position)
    if both_positions and (isinstance(first, NoPosition) or isinstance(second, NoPosition)):
        return "none means no position scheme at all"
    if not ROLES[first.uses] & ROLES[second.uses]:
        telling = [part for part in (first, second) if part.slot != "role"]
        return "; ".join(_BECAUSE[part.uses].format(part.name) for part in telling)
    return _objection(first, second) or _objection(second, first)


def _objection(part: Part, other: Part) -> str | None:
    if part.in_pieces and other.whole_rows:
        return f"{part.name} takes the keys in pieces, and {other.name} cannot: {other.whole_rows}"
    return part.conflict(other)


def roles(part: Part) -> set[str]:
    """The names of the roles in which the part can serve."""
    return ROLES[part.uses]


def refusal(spec: Spec, role: Role) -> str | None:
    """Why the spec cannot serve in this role, if so."""
    check_no_arrangement(spec.parts)
    for part in spec.parts:
        if part != role and (reason := conflict(part, role)):
            return f"{part.name} and {role.name} cannot combine: {reason}."
    return None
