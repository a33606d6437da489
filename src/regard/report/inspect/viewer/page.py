"""Chooses a precision that keeps the page small, and writes the page."""

import json

import torch
from markupsafe import Markup

from regard.report import templates
from regard.report.inspect.findings import Findings
from regard.report.inspect.shaded_words import shaded
from regard.report.inspect.viewer import blocks, precision
from regard.report.inspect.viewer.outline import Outline, Stack, outline, stacks
from regard.report.inspect.viewer.recipe import find_recipe


@torch.no_grad()
def render(findings: Findings, view: str = "") -> str:
    """The page. It opens at `view`, written as in its address: "view=map&layer=3"."""
    data = outline(findings) | {"start": view.removeprefix("#")}
    chosen, errors = precision.EXACT, []
    if _size(data, chosen) > precision.EXACT_UP_TO:
        errors = _leave_out_what_can_be_recomputed(findings, data)
        fitting = (p for p in precision.ROUNDED if _size(data, p) <= precision.ROUNDED_UP_TO)
        chosen = next(fitting, precision.ROUNDED[-1])

    data["rounded"] = chosen != precision.EXACT
    store = blocks.Blocks()

    def places(stack: Stack) -> list[int] | None:
        bits = getattr(chosen, stack.kind)
        return store.add(stack.matrices, bits) if bits else None

    # With no "<" in it, no text can end the element that holds it.
    text = json.dumps(data, default=places, separators=(",", ":")).replace("<", "\\u003c")
    kinds = {stack.kind for stack in stacks(data)}
    maps = sum(len(reading.maps) for reading in findings.readings)
    return templates.fill(
        "inspect/viewer.html",
        findings=findings,
        shaded=shaded,
        outline=Markup(text),
        blocks=store.markup(),
        statement=precision.statement(chosen, kinds, errors, maps),
    )


def _size(data: Outline, bits: precision.Precision) -> int:
    kept = ((stack.matrices, getattr(bits, stack.kind)) for stack in stacks(data))
    return sum(blocks.size(matrices, width) for matrices, width in kept if width)


def _leave_out_what_can_be_recomputed(findings: Findings, data: Outline) -> list[float]:
    """Returns the largest error in each map that it replaces by a recipe."""
    errors = []
    for reading, written in zip(findings.readings, data["readings"], strict=True):
        for layer, entry in zip(reading.maps, written["maps"], strict=True):
            if recipe := find_recipe(layer):
                bias = Stack(recipe.bias, "bias")
                entry.update(weights=None, scores=None, scale=recipe.scale, bias=bias)
                errors.append(recipe.error)
    return errors
