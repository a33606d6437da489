"""The facts about an arrangement, as its module at a textbook size."""

from dataclasses import replace

import torch

from regard.core.arguments import check_count
from regard.core.parts import Spec
from regard.errors import RegardError
from regard.report.describe.facts import ArrangementFacts
from regard.studies.describe.about import about
from regard.studies.describe.network import traced
from regard.studies.describe.spec import layer_sizes
from regard.studies.specimens.arrangements import TEXTBOOK, divided, specimen


def describe_arrangement(
    spec: Spec, dim: int | None = None, heads: int | None = None, length: int | None = None
) -> ArrangementFacts:
    """`spec` has one arrangement, and may have parts for its module's layers."""
    (part, *others), layers = divided(spec)
    dim, heads = layer_sizes(dim, heads)
    check_count("show", length=length)
    sizes = replace(TEXTBOOK, tokens=length, steps=length) if length else TEXTBOOK
    with torch.device("meta"):
        made = specimen(part, layers, dim, heads, sizes)
    if length and made.kind not in ("set", "series"):
        raise RegardError(
            f"{part.name} takes a grid, and not a length. For other sizes, show a model with "
            f"inputs=: {part.example}."
        )
    costs = traced(made.module, torch.empty(1, *made.shape, device="meta"))
    if others or (layers.parts and all(site.role == "cross" for site in costs.sites)):
        raise RegardError(
            f"Only a model joins {part.name} to '{Spec(tuple(others)) + layers}'. "
            f"Show each alone, or name them in a model such as {part.example}."
        )
    return ArrangementFacts(
        named=[about(each) for each in (part, *layers.parts)],
        axes=made.axes,
        inputs=list(made.shape),
        outputs=list(costs.shape),
        parameters=sum(weight.numel() for weight in made.module.parameters()),
        flops=costs.flops,
        sites=costs.sites,
    )
