"""Giving a trained model another mechanism that can use the same weights."""

from dataclasses import replace

import torch

from regard.catalog import rules
from regard.catalog.assembly import assemble
from regard.catalog.rules import refusal
from regard.connectivity.roles import Cross
from regard.core.arrangement import Arrangement
from regard.core.parts import Role, Spec
from regard.core.positions import Embedded
from regard.errors import RegardError, warn
from regard.models.architecture import Architecture, Scale, without
from regard.subquadratic.hybrid import in_stack


def swapped(architecture: Architecture, spec: Spec) -> Architecture:
    """The resolved model with `spec` over its own, in each self-attention site that accepts it.

    In a model without self-attention, it goes to the cross-attention.
    """
    sites = {name: own for name, own in vars(architecture).items() if isinstance(own, Spec)}
    if not sites:
        raise RegardError(f"{architecture.name} has no attention for '{spec}' to replace.")
    sites = {name: own for name, own in sites.items() if Cross() not in own.parts} or sites
    roles = {name: _role(own) for name, own in sites.items()}
    reasons = {name: refusal(spec, role) for name, role in roles.items()}
    if all(reasons.values()):
        why = " ".join(dict.fromkeys(map(str, reasons.values())))
        raise RegardError(f"This model cannot take '{spec}': {why}")
    layers = vars(architecture)["layers"]
    merged = {n: _over(in_stack(spec, layers), own) for n, own in sites.items() if not reasons[n]}
    changed = replace(architecture, **merged).resolve(None, Scale()).sized()
    changed.check_whole_sequences()
    _check_weights(architecture, changed, spec)
    lost = (p for n in merged for p in sites[n].parts if p not in getattr(changed, n).parts)
    if names := " + ".join(dict.fromkeys(map(str, lost))):
        warn(f"'{spec}' replaces {names}, with which the model was trained.")
    return changed


def _role(site: Spec) -> Role:
    return next(part for part in site.parts if isinstance(part, Role))


def _over(spec: Spec, own: Spec) -> Spec:
    for embedded in (part for part in own.parts if isinstance(part, Embedded)):
        for part in (part for part in spec.parts if not isinstance(part, Embedded)):
            if reason := rules.conflict(part, embedded):
                raise RegardError(
                    f"This model was trained with {embedded.name} positions, so it cannot take "
                    f"{part.name}: {reason}. Choose another mechanism, such as sliding-window."
                )
    arranged = Spec(tuple(part for part in own.parts if isinstance(part, Arrangement)))
    return arranged + assemble(without(spec, Role), without(own, Arrangement)).spec


def _check_weights(before: Architecture, after: Architecture, spec: Spec) -> None:
    with torch.device("meta"):
        old, new = (
            {n: x.shape for n, x in a.build(1).state_dict().items()} for a in (before, after)
        )
    if old == new:
        return
    name = min(n for n in old | new if old.get(n) != new.get(n))
    problem = "changes the shape of" if name in old else "needs new weights, such as"
    raise RegardError(
        f"'{spec}' {problem if name in new else 'has no use for'} {name}, so it cannot run on this "
        "model's weights. A window, streaming-llm, h2o, quantized-kv or paged can."
    )
