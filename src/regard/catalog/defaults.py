"""Which of a model's default parts a spec inherits."""

from regard.catalog import rules
from regard.core.parts import Part, Pattern, Role
from regard.core.positions import Embedded, Position
from regard.position.rope import RoPE


def inherited(named: list[Part], defaults: tuple[Part, ...]) -> list[Part]:
    """A default gives way to a named part of its kind, and to one that it cannot combine with."""
    kinds = {_kind(part) for part in named}
    if any(part.knows_order for part in named):
        kinds.add(Position.axis)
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
