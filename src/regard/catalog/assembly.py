"""Assembles parts into a mechanism."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import TypeVar

from regard.catalog import rules
from regard.catalog.defaults import inherited
from regard.catalog.mechanism import DEMANDED, Mechanism, Turns
from regard.core.heads import Heads, Storage
from regard.core.parts import Part, Pattern, Role, Spec, Widths, of_kind
from regard.core.positions import Embedded, Transform
from regard.core.recurrence import Decay, Features, Recurrence, Update
from regard.core.scores import Conditioning, Scoring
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
# The layer that a piece of a recurrence goes into if the spec names none. The first match counts.
_HOSTS: dict[type, Recurrence] = {
    Update: GatedDeltaNet(),
    Decay: GLA(),
    Features: Linear(),
    Chunkwise: GatedDeltaNet(),
}


def assemble(spec: Spec, default: Spec | None = None) -> Mechanism:
    """The parts of `spec`, then those of `default` on the axes that it leaves open."""
    rules.check_no_arrangement(spec.parts)
    parts = list(with_one_grid(spec).parts)
    if hybrid := _first(of_kind(parts, Hybrid)):
        parts.remove(hybrid)
        return _alternate(hybrid, parts, default)
    rules.check(parts)
    if not of_kind(parts, Recurrence):
        parts += [host for kind, host in _HOSTS.items() if of_kind(parts, kind)][:1]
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

    (score,), (heads,) = of_kind(parts, Scoring), of_kind(parts, Heads)
    rest = [part for part in parts if part is not score and part is not heads]
    patterns, transforms = of_kind(parts, Pattern), of_kind(parts, Transform)
    return Mechanism(
        Spec((score, heads, *rest)),
        heads,
        of_kind(parts, Conditioning),
        transforms,
        _mixer(score, parts),
        _demanded(parts),
        _first(of_kind(parts, Embedded)),
        max([0, *(pattern.prefix() for pattern in patterns)]),
        bool(patterns or transforms or of_kind(parts, Staged) or heads.needs_positions),
        _first(of_kind(parts, Spreading)),
    )


def assemble_for(spec: Spec, widths: Widths) -> Mechanism:
    """The mechanism with the arguments that follow from a layer's sizes written out."""
    return assemble(assemble(spec).spec.sized(widths))


def _mixer(score: Scoring, parts: Sequence[Part]) -> Pairwise | Recurrent:
    staged = tuple(sorted(of_kind(parts, Staged), key=lambda part: part.order))
    if not isinstance(score, Recurrence):
        return Pairwise(score, of_kind(parts, Pattern), staged, _first(of_kind(parts, Storage)))
    chunkwise = _first(of_kind(parts, Chunkwise))
    return Recurrent(
        score,
        _first(of_kind(parts, Features)),
        _first(of_kind(parts, Decay)),
        _first(of_kind(parts, Update)),
        of_kind(parts, Transform),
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
    if all(of_kind(each.parts, CrossLayer) for each in (first, second)):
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
        embedded=_first(of_kind(parts, Embedded)),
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


def _demanded(parts: Sequence[Part]) -> Role | None:
    return _first([DEMANDED[part.uses] for part in parts if part.uses in DEMANDED])


def _first(items: Sequence[P]) -> P | None:
    return items[0] if items else None
