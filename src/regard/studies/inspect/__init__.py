"""`inspect`: what a model's attention does on texts, a picture, a clip, a node or a series."""

import importlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from torch import nn

from regard.catalog.specs import SpecLike
from regard.core.host import device_of
from regard.errors import RegardError, warn
from regard.report.inspect.findings import Findings
from regard.studies.inspect.embeddings import embedding_map
from regard.studies.inspect.exhibit import Exhibit
from regard.studies.inspect.inspection import Inspection
from regard.studies.inspect.passes import check_memory
from regard.studies.inspect.subjects import subject_of
from regard.studies.inspect.subjects.subject import Input, Subject
from regard.tasks.fed import check_text
from regard.tasks.names import load
from regard.tasks.supervised.predictor import Predictor
from regard.training.placement import DeviceName, Placement
from regard.training.precision import Precision

__all__ = ["Exhibit", "Inspection", "inspect"]
# For each task whose input is no text: the module here that has its `exhibit`.
_EXHIBITS = {"image": "pictures", "video": "pictures", "graph": "neighbours", "forecast": "history"}
_TAKERS = {"target": "a translator", "chat": "a language model", "system": "a language model"}


def inspect(
    model: str | os.PathLike[str] | nn.Module,
    text: Any,
    second: str | None = None,
    *,
    target: str | Sequence[str] | None = None,
    attention: SpecLike = None,
    to: str | None = None,
    prefix: str | None = None,
    chat: bool | None = None,
    system: str | None = None,
    device: DeviceName = "auto",
    precision: Precision = "auto",
    **settings: Any,
) -> Any:
    """Runs a model on `text`, and on `second` to compare them, and keeps what each layer did.

    `model` is what `regard.load` takes, or what it gives. A translator reads its own translation,
    or `target`: one for each text. `attention`, `to`, `prefix` and `device` are those of
    `regard.load`, `chat` and `system` those of `generate`, and `precision` that of `evaluate`. The
    result is an `Inspection`.

    A model of another task takes a picture, a clip, a node or a series in place of `text`, with the
    `settings` that `regard inspect` has as flags, and the result is an `Exhibit`.
    """
    if isinstance(model, str | os.PathLike):
        model = load(model, attention, to=to, prefix=prefix, device=device)
    else:
        chosen = None if device == "auto" else device
        _check_nothing_to_load(attention=attention, to=to, prefix=prefix, device=chosen)
    if not reads_text(model):
        settings |= {"target": target, "chat": chat, "system": system}
        return _exhibit(model, text, second, settings, precision)
    for name in (name for name, value in settings.items() if value is not None):
        raise RegardError(f"{name} would do nothing for a model of text. Leave it out.")
    texts = [text] if second is None else [text, second]
    targets = _targets(target, len(texts))
    for each in (*texts, *(() if target is None else targets)):
        _check_text(each)
    inputs = [Input(*pair, chat, system) for pair in zip(texts, targets, strict=True)]
    subject = subject_of(model)
    name = getattr(model, "name", type(subject.network).__name__)
    _check_taken(subject, inputs[0])

    with _evaluating(subject.network, precision):
        passes = [subject.prepare(each) for each in inputs]
        check_memory(subject.network, passes)
        readings = [subject.read(*pair) for pair in zip(texts, passes, strict=True)]

    warnings = list(dict.fromkeys(notice for fed in passes for notice in fed.warnings))
    if not readings[0].maps:
        warnings.append(f"{subject.without_attention} So there are no maps.")
    for warning in warnings:
        warn(warning)
    used = (token for fed in passes for tokens in fed.tokens.values() for token in tokens)
    embeddings = embedding_map(subject.network.get_parameter("table"), subject.names, used)
    remarks = subject.remarks if readings[0].maps else []
    return Inspection(Findings(name, readings, embeddings, [*warnings, *remarks], subject.aligner))


def reads_text(model: object) -> bool:
    return not isinstance(model, Predictor) or model.task not in _EXHIBITS


def _exhibit(
    model: Any, given: Any, second: Any, settings: dict[str, Any], precision: Precision
) -> Exhibit:
    if second is not None:
        raise RegardError(
            f"{model.name} is inspected on one input at a time. Leave out the second."
        )
    home = importlib.import_module(f"{__name__}.{_EXHIBITS[model.task]}")
    with _evaluating(model.network, precision):
        return home.exhibit(model, given, model.request(**settings))


def _check_nothing_to_load(**settings: object) -> None:
    for name, value in settings.items():
        if value is not None:
            raise RegardError(
                f"{name} is chosen as a model is loaded, and this one already is. Give inspect the "
                f"model's name, or give {name} to regard.load."
            )


def _check_taken(subject: Subject, given: Input) -> None:
    for name, taker in _TAKERS.items():
        if getattr(given, name) is not None and name not in subject.takes:
            raise RegardError(f"{name} is for {taker}, and would do nothing here. Leave it out.")


def _targets(target: str | Sequence[str] | None, texts: int) -> Sequence[str | None]:
    if target is None:
        return [None] * texts
    targets: list[Any] = list(target) if isinstance(target, list | tuple) else [target]
    if len(targets) != texts:
        raise RegardError(
            f"Give one target for each text, or none: the texts are {texts}, and the targets "
            f"{len(targets)}."
        )
    return targets


def _check_text(text: object) -> None:
    if not isinstance(text, str):
        raise RegardError(
            f"inspect takes text, as in inspect(model, 'The cat sat.'), not {type(text).__name__}."
        )
    if not text.strip():
        raise RegardError("A text to inspect is blank. Give it some words.")
    check_text(text, "the input")


@contextmanager
def _evaluating(network: nn.Module, precision: Precision) -> Iterator[None]:
    """Without dropout, and then as it was."""
    placement = Placement.for_use(device_of(network), precision)
    training = [module for module in network.modules() if module.training]
    network.eval()
    try:
        with placement.autocast():
            yield
    finally:
        for module in training:
            module.training = True
