"""The properties that every mechanism must have, measured on layers with random weights."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import torch

from regard.catalog.assembly import assemble
from regard.catalog.mechanism import Mechanism
from regard.catalog.specs import SpecLike, as_spec
from regard.core.arguments import check_count
from regard.core.arrangement import Arrangement
from regard.core.parts import Spec
from regard.domain.grid import grid_patterns
from regard.errors import RegardError
from regard.report.describe.facts import Outcome
from regard.studies.conformance import arrangements, graphs, sizes
from regard.studies.conformance.arrangements import ModuleTrial
from regard.studies.conformance.outcome import TOLERANCE, Gap, gap, raised
from regard.studies.conformance.properties import PROPERTIES, Property
from regard.studies.conformance.trial import GridTrial, Trial
from regard.studies.specimens.arrangements import SMALL, divided, specimen
from regard.studies.specimens.graphs import is_for_graphs
from regard.studies.specimens.seeding import seeded
from regard.studies.specimens.widths import widths
from regard.training.placement import DeviceName, choose_device

__all__ = ["TOLERANCE", "Outcome", "check"]

# Rounding can flip a near tie in a top-k or an argmax, and then two right results differ. A nudge
# to the inputs breaks the tie, and a fault outlasts it.
_NUDGES = 2
T = TypeVar("T", Trial, ModuleTrial)


def check(
    spec: SpecLike,
    *,
    dim: int | None = None,
    heads: int | None = None,
    seed: int = 0,
    device: DeviceName = "auto",
) -> list[Outcome]:
    """Measures each property in every role that the spec allows: causal, full and cross.

    The input is long enough for the parts to prune and for their caches to drop keys. A part
    that would need thousands of tokens gets smaller arguments, with a notice. An arrangement is
    checked through its module. PyTorch's random state is left as it was. The layers, the inputs
    and the reference are all on `device`.
    """
    check_count("check", least=0, seed=seed)
    arranged, layers = divided(as_spec(spec))
    mechanism = assemble(layers)
    with seeded(choose_device(device), seed % 2**64), torch.no_grad():
        try:
            found = {p.name: _of_module(p, layers, dim, heads) for p in arranged}
            if layers.parts or not arranged:
                found["layers"] = _of_layers(mechanism, dim, heads)
        except RegardError:
            raise
        except Exception as error:
            return [raised("the layer can be built", "building it", error)]
    return [
        replace(outcome, name=f"{subject}: {outcome.name}") if len(found) > 1 else outcome
        for subject, outcomes in found.items()
        for outcome in outcomes
    ]


def _of_layers(mechanism: Mechanism, dim: int | None, heads: int | None) -> list[Outcome]:
    mechanism, time = sizes.fitted(mechanism)
    dim, heads = widths(mechanism, dim, heads)
    kind = GridTrial if grid_patterns(mechanism.spec) else Trial
    # A hybrid's layers are checked together, and each kind by itself.
    subjects = dict.fromkeys([mechanism, *mechanism.kinds])
    trials = [kind(each, role, dim, heads, time) for each in subjects for role in mechanism.roles()]
    rules = PROPERTIES + (graphs.PROPERTIES if is_for_graphs(mechanism) else ())
    return [_measure(rule, trials) for rule in rules]


def _of_module(
    part: Arrangement, layers: Spec, dim: int | None, heads: int | None
) -> list[Outcome]:
    dim, heads = widths(assemble(layers), dim, heads)
    made = specimen(part, layers, dim, heads, SMALL)
    trial = ModuleTrial(f"regard.nn.{part.module}", made, dim)
    return [_measure(rule, [trial]) for rule in arrangements.PROPERTIES]


def _measure(rule: Property[T], trials: Sequence[T]) -> Outcome:
    gaps: list[Gap] = []
    for trial in (trial for trial in trials if rule.applies(trial)):
        try:
            gaps += _outlasting(functools.partial(_gaps, rule), trial)
        except Exception as error:
            return raised(rule.name, f"{trial.role} attention", error)
        if failed := next((gap for gap in gaps if gap.where), None):
            detail = f"{failed.role}: {failed.what}"
            return Outcome(rule.name, False, failed.error, detail, failed.where, rule.cause)
    if not gaps:
        return Outcome(rule.name, None, None, f"only for {rule.scope}")
    roles = ", ".join(dict.fromkeys(gap.role for gap in gaps))
    compared = ", ".join(dict.fromkeys(gap.label for gap in gaps))
    return Outcome(rule.name, True, max(gap.error for gap in gaps), f"{roles}: {compared}")


def _outlasting(measure: Callable[[T], list[Gap]], trial: T) -> list[Gap]:
    first = gaps = measure(trial)
    for _ in range(_NUDGES):
        if gaps and gaps[-1].where:
            gaps = measure(trial.nudged())
    return first if gaps and gaps[-1].where else gaps


def _gaps(rule: Property[T], trial: T) -> list[Gap]:
    """The gap in each comparison, up to the first that is too wide."""
    gaps = []
    for comparison in rule.compare(trial):
        gaps.append(gap(trial.role, comparison))
        if gaps[-1].where:
            break
    return gaps
