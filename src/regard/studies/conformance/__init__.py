"""The properties that every mechanism must have, measured on layers with random weights."""

import functools
from collections.abc import Callable

import torch

from regard.catalog.mechanism import assemble
from regard.catalog.specs import SpecLike, as_spec
from regard.core.arguments import check_count
from regard.errors import RegardError
from regard.report.facts import Outcome
from regard.studies.conformance import sizes
from regard.studies.conformance.device import seeded_on
from regard.studies.conformance.outcome import TOLERANCE, Gap, gap, raised
from regard.studies.conformance.properties import PROPERTIES, Property
from regard.studies.conformance.trial import Trial

__all__ = ["TOLERANCE", "Outcome", "check"]

# Rounding can flip a near tie in a top-k or an argmax, and then two right results differ. A nudge
# to the inputs breaks the tie, and a fault outlasts it.
_NUDGES = 2


def check(
    spec: SpecLike,
    *,
    dim: int | None = None,
    heads: int | None = None,
    seed: int = 0,
    device: str | torch.device = "cpu",
) -> list[Outcome]:
    """Measures each property in every role that the spec allows: causal, full and cross.

    The input is long enough for the parts to prune and for their caches to drop keys. A part
    that would need thousands of tokens gets smaller arguments, with a notice. PyTorch's random
    state is left as it was. The layers, the inputs and the reference are all on `device`.
    """
    check_count("check", least=0, seed=seed)
    mechanism = assemble(as_spec(spec))
    with seeded_on(torch.device(device), seed % 2**64), torch.no_grad():
        try:
            mechanism, time = sizes.fitted(mechanism)
            widths = sizes.widths(mechanism, dim, heads)
            # A hybrid's layers are checked together, and each kind by itself.
            subjects = dict.fromkeys([mechanism, *mechanism.kinds])
            roles = mechanism.roles()
            trials = [Trial(each, role, *widths, time) for each in subjects for role in roles]
        except RegardError:
            raise
        except Exception as error:
            return [raised("the layer can be built", "building it", error)]
        return [_measure(rule, trials) for rule in PROPERTIES]


def _measure(rule: Property, trials: list[Trial]) -> Outcome:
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


def _outlasting(measure: Callable[[Trial], list[Gap]], trial: Trial) -> list[Gap]:
    first = gaps = measure(trial)
    for _ in range(_NUDGES):
        if gaps and gaps[-1].where:
            gaps = measure(trial.nudged())
    return first if gaps and gaps[-1].where else gaps


def _gaps(rule: Property, trial: Trial) -> list[Gap]:
    """The gap in each comparison, up to the first that is too wide."""
    gaps = []
    for comparison in rule.compare(trial):
        gaps.append(gap(trial.role, comparison))
        if gaps[-1].where:
            break
    return gaps
