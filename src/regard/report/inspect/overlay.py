"""Attention laid over a picture or over a clip's frames: the page, and its terminal summary."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import torch
from PIL import Image
from rich.text import Text
from torch import Tensor

from regard.models.vision.views import Units, View
from regard.report import templates
from regard.report.formats import escaped
from regard.report.inspect.findings import Map
from regard.report.inspect.viewer import blocks
from regard.report.inspect.viewer.rollout import obstacle, rollout

_EXACT_UP_TO, _ROUNDED_UP_TO = 500_000, 9_000_000  # Characters of weights in a page.
_LONGEST_SIDE = 448
_SHADES = " ░▒▓█"
_TERMINAL_WIDTH, _MOST_NAMED = 80, 5


@dataclass(frozen=True)
class Overlay:
    model: str
    name: str  # Of the input.
    frames: Sequence[Image.Image]  # Those that the model read, before they were resized.
    read_as: str
    probabilities: Mapping[str, float]  # Of the likeliest classes, from the largest down.
    views: Sequence[View]
    view: int  # The one to show first, from 0,
    head: int | None  # and its head, from 0. None is their mean.


def render(overlay: Overlay) -> str:
    flows = rollouts(overlay.views)
    views, flows, bits, statement = _made_to_fit(list(overlay.views), flows)
    store = blocks.Blocks()
    maps = [
        {
            "name": view.name,
            "gate": view.gate,
            "heads": len(view.weights),
            "queries": vars(view.queries),
            "keys": vars(view.keys),
            "weights": store.add(view.weights, bits),
            "rollout": store.add(flows[index][None], bits)[0] if flows else None,
        }
        for index, view in enumerate(views)
    ]
    first = overlay.frames[0]
    return templates.fill(
        "inspect/overlay.html",
        shown=overlay,
        sources=list(map(_address, overlay.frames)),
        aspect=first.width / first.height,
        blocky=max(first.size) <= _LONGEST_SIDE // 4,
        data={"view": overlay.view, "head": overlay.head},
        outline={"readings": [{"maps": maps}]},  # As the token viewer's store reads it.
        blocks=store.markup(),
        statement=statement,
    )


def rollouts(views: Sequence[View]) -> list[Tensor]:
    """From each view's tokens back to the input's, if the views are a chain of weighted means."""
    sums = [view.weights.sum(-1) for view in views]
    chained = all(not view.gate and view.queries == view.keys == views[0].keys for view in views)
    if not views or not chained or any((total > 1.01).any() for total in sums):
        return []
    layers = [
        Map(view.name, "self", depth, "", "", "", view.weights, False, None, None, None, None)
        for depth, view in enumerate(views)
    ]
    return [] if obstacle(layers) else list(rollout(layers))


def _made_to_fit(
    views: list[View], flows: list[Tensor]
) -> tuple[list[View], list[Tensor], int, str]:
    """What the page holds, in how many bits, and the sentence that tells its reader so."""

    def size(bits: int) -> int:
        return sum(blocks.size(x, bits) for x in (*(view.weights for view in views), *flows))

    if size(32) <= _EXACT_UP_TO:
        return views, flows, 32, "The weights are exact."
    said = "Each weight is rounded, by under 1% of the largest in its row."
    if size(8) > _ROUNDED_UP_TO:
        said += (
            " Every patch's own row would make the page too large, so patches cannot be chosen, "
            "and their rows are averaged."
        )
        flows = [_summed_up(replace(views[0], weights=flow[None])).weights[0] for flow in flows]
        views = list(map(_summed_up, views))
    return views, flows, 8, f"{said} The JSON has them all, to six decimals."


def _summed_up(view: View) -> View:
    """With one query in place of the grid of them."""
    if view.queries.grid is None:
        return view
    named = len(view.queries.named)
    rows = [view.weights[:, :named], view.weights[:, named:].mean(1, keepdim=True)]
    queries = Units((*view.queries.named, "all patches"), None)
    return replace(view, weights=torch.cat(rows, dim=1), queries=queries)


def _address(frame: Image.Image) -> str:
    shown, file = frame.copy(), io.BytesIO()
    shown.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    shown.info.clear()  # A photo's records may tell where it was taken.
    kind = "png" if max(shown.size) <= _LONGEST_SIDE // 4 else "jpeg"
    shown.save(file, kind, quality=88)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"


def summary(overlay: Overlay) -> Text:
    """The prediction, and the row of weights with which the page opens."""
    lines = [Text(escaped(overlay.name), "bold")]
    lines += [Text(f"{p:6.1%}  {escaped(label)}") for label, p in overlay.probabilities.items()]
    if overlay.views:
        lines += [Text(), *map(Text, _first_row(overlay.views[overlay.view], overlay.head))]
    return Text("\n").join(lines)


def _first_row(view: View, head: int | None) -> list[str]:
    brief = _summed_up(view)
    row = (brief.weights.mean(0) if head is None else brief.weights[head])[0]
    heads = f"head {head + 1}" if head is not None else f"mean of {len(view.weights)} heads"
    about = [view.name.capitalize(), *[heads] * (len(view.weights) > 1)]
    lines = [", ".join(about + [f"from {_called(brief.queries.named[0])}"] * (not view.gate)) + ":"]
    named, cells = row[: len(view.keys.named)], row[len(view.keys.named) :]
    if view.keys.grid:
        peak = float(cells.abs().max())
        lines += _shaded(cells.abs().view(-1, *view.keys.grid[-2:]) / (peak or 1))
        signs = " Signs are on the page." * bool((cells < 0).any())
        lines.append(f"{_SHADES[-1]} is {peak:.3g}, and each lighter shade a quarter less.{signs}")
    if len(named):
        order = named.argsort(descending=True)[:_MOST_NAMED].tolist()
        shares = (f"{named[i]:.3g} on {_called(view.keys.named[i])}" for i in order)
        lines.append(f"{', '.join(shares)}.")
    return lines


def _called(unit: str) -> str:
    return "the class token" if unit == "class" else unit


def _shaded(shares: Tensor) -> list[str]:
    """[frame, row, column], from 0 to 1, with as many frames side by side as fit."""
    wide = 2 if 2 * shares.shape[2] + 2 <= _TERMINAL_WIDTH else 1
    abreast = max(1, _TERMINAL_WIDTH // (wide * shares.shape[2] + 2))
    lines = []
    for band in (shares * (len(_SHADES) - 1)).round().long().split(abreast):
        for row in band.transpose(0, 1).tolist():
            lines.append("".join(f"│{''.join(_SHADES[n] * wide for n in cells)}│" for cells in row))
        lines.append("")
    return lines[:-1]
