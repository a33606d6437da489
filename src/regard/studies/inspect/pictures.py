"""`inspect` for a picture or a clip."""

import os
from collections.abc import Sequence
from itertools import islice

from PIL import Image

from regard.data.pictures.canvas import Canvas, evenly
from regard.data.pictures.unlabelled import as_given, given_in
from regard.errors import RegardError, warn
from regard.models.vision.views import View, views
from regard.report.inspect import overlay
from regard.studies.inspect.choices import check_no_choice, index_of
from regard.studies.inspect.exhibit import Exhibit
from regard.tasks.image.trained import PictureModel
from regard.tasks.supervised.predictor import Prediction, Request

_TOP, _DECIMALS = 5, 6


def exhibit(model: PictureModel, given: object, request: Request) -> Exhibit:
    canvas = model.encoding.canvas
    name, frames = _read(given, canvas)
    logits, found = views(model.network, model.inputs([canvas.fit(frames)])[0])
    if not all(x.isfinite().all() for x in (logits, *(view.weights for view in found))):
        raise RegardError(f"{model.name} gives numbers that are not finite. Train it again.")
    if not found:
        check_no_choice(model.name, request)
        warn(f"{model.name} has no attention, so there is only its prediction to see.")
    top = (
        Prediction.of(logits, model.labels, request.top_k or _TOP).probabilities
        if model.labels
        else {}
    )
    shown = overlay.Overlay(
        model.name,
        name,
        [frames[index] for index in evenly(len(frames), canvas.frames or 1)],
        str(canvas),
        top,
        found,
        *_choice(found, request),
    )
    maps = [
        {
            "name": view.name,
            "gate": view.gate,
            "queries": vars(view.queries),
            "keys": vars(view.keys),
            "weights": view.weights.double().round(decimals=_DECIMALS),
        }
        for view in found
    ]
    return Exhibit(
        result=next(iter(top), ""),
        weights={view.name: view.weights for view in found},
        facts={"model": model.name, "input": name, "probabilities": top, "maps": maps},
        page=overlay.render(shown),
        summary=overlay.summary(shown),
    )


def _read(given: object, canvas: Canvas) -> tuple[str, list[Image.Image]]:
    if not isinstance(given, str | os.PathLike):
        one = as_given(given, f"The {canvas.noun}", canvas)
        return one.name, one.insist()
    examples = given_in(os.fspath(given), canvas)
    for first in examples:
        frames = first.insist()
        if list(islice(examples, 1)):
            warn(f"{given} holds more than one {canvas.noun}. This is the first: {first.name}.")
        return first.name, frames
    raise RegardError(f"{given} is empty. Give a {canvas.noun}.")


def _choice(found: Sequence[View], request: Request) -> tuple[int, int | None]:
    """By default, the last view that lies on the picture. Both count from 0."""
    if not found:
        return 0, None
    if request.layer and request.layer > len(found):
        listed = "; ".join(f"{n} for “{view.name}”" for n, view in enumerate(found, 1))
        raise RegardError(f"There is no layer {request.layer}. Give {listed}.")
    placed = [n for n, view in enumerate(found) if view.keys.grid]
    index = request.layer - 1 if request.layer else max(placed, default=len(found) - 1)
    return index, request.head and index_of("head", request.head, len(found[index].weights))
