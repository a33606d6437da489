"""From `architecture[(settings)][:spec]` to resolved settings."""

import bisect
from typing import Any

import torch

from regard.catalog.entries import CATALOGUE
from regard.catalog.specs import bind, build_spec
from regard.catalog.synonyms import misnamed
from regard.catalog.syntax import Sum, Term, Value, first_name, parse_model
from regard.core.arguments import MOST_REPEATS, MOST_ROWS, check_at_most
from regard.errors import RegardError
from regard.models import graphs, language, series, text, translation, vision
from regard.models.architecture import Architecture, Scale
from regard.models.language.gpt import GPTSettings
from regard.models.language.model import LanguageSettings
from regard.position.learned import Learned
from regard.position.rope_scaling import RoPEScaling
from regard.subquadratic.hybrid import Hybrid

# By task. The first of each is the one that takes any self-attention.
_FOLDERS = translation, language, text, vision, graphs, series
_KINDS = [kind for folder in _FOLDERS for kind in folder.KINDS]
ARCHITECTURES: dict[str, dict[str, type[Architecture]]] = {
    task: {kind.name: kind for kind in _KINDS if kind.task == task}
    for task in dict.fromkeys(kind.task for kind in _KINDS)
}


def _in_full(model: str, task: str) -> tuple[str, str]:
    """The recall task trains language models, and there a spec alone stands for `gpt:spec`."""
    if task != "recall":
        return model, task
    name = first_name(model)
    if name in CATALOGUE:
        return f"{GPTSettings.name}:{model}", GPTSettings.task
    if not any(name in kinds for kinds in ARCHITECTURES.values()):
        raise misnamed("mechanism or architecture", name, [*ARCHITECTURES["language"], *CATALOGUE])
    return model, GPTSettings.task


def tasks_of(model: str) -> list[str]:
    """The tasks that have an architecture of this name: none for a spec, and two for `gru`."""
    try:
        term, _ = parse_model(model)
    except RegardError:
        return []
    return [task for task, kinds in ARCHITECTURES.items() if term.name in kinds]


def settings_of(model: str, task: str = "translation") -> Architecture:
    """The settings that the name gives, before any default."""
    model, family = _in_full(model, task)
    (term, _), kinds = parse_model(model), ARCHITECTURES[family]
    if term.name in kinds:
        return kinds[term.name](**_within_limits(term.name, bind(term, kinds[term.name])))
    if (others := tasks_of(model)) and term.name not in CATALOGUE:
        raise RegardError(
            f"{term.name} is a model for the {others[0]} task, not for {task}. Name that task, "
            f"or choose from: {', '.join(kinds)}."
        )
    if term.name in CATALOGUE:
        also = f" or gru:{term.name}" if task == "translation" else ""
        raise RegardError(
            f"{term.name} is a mechanism, and a model needs an architecture too: "
            f"try {next(iter(kinds))}:{term.name}{also}."
        )
    raise misnamed("architecture", term.name, kinds)


def _within_limits(name: str, settings: dict[str, Any]) -> dict[str, Any]:
    """Refuses a size at which even counting the model's weights would hang or overflow."""
    for key, value in settings.items():
        most = MOST_REPEATS if key in ("layers", "decoder_layers", "heads") else MOST_ROWS
        for number in value if isinstance(value, tuple) else (value,):
            check_at_most(name, most, **{key: number})
    return settings


def check_name(model: str, task: str) -> None:
    """Raises for what is wrong with a model's name, whatever the data."""
    settings_of(model, task)
    if spec := parse_model(_in_full(model, task)[0])[1]:
        build_spec(spec)


def resolve(model: str, scale: Scale | None = None, task: str = "translation") -> Architecture:
    settings, scale = settings_of(model, task), scale or Scale()
    _, spec = parse_model(_in_full(model, task)[0])
    if spec and isinstance(settings, LanguageSettings):
        spec = Sum(tuple(_at_context(term, settings.context_at(scale)) for term in spec.terms))
    resolved = settings.resolve(build_spec(spec) if spec else None, scale)
    resolved.check_whole_sequences()
    return resolved


def _each_at_context(value: Value, context: int) -> Value:
    if not isinstance(value, Sum):
        return value
    return Sum(tuple(_at_context(term, context) for term in value.terms))


def _at_context(term: Term, context: int) -> Term:
    """In a language model, a table's rows and the trained length are by default the context."""
    if term.name == Hybrid.name:
        inner = [(key, _each_at_context(value, context)) for key, value in term.arguments]
        return Term(term.name, tuple(inner))
    if term == Term(Learned.name):
        return Term(term.name, (("positions", context),))
    if term.name == RoPEScaling.name and "trained" not in bind(term, RoPEScaling):
        return Term(term.name, (*term.arguments, ("trained", context)))
    return term


def count_parameters(architecture: Architecture, vocabulary: int) -> int:
    """Counts without allocating."""
    with torch.device("meta"):
        return sum(weight.numel() for weight in architecture.build(vocabulary).parameters())


def match_parameters(architecture: Architecture, vocabulary: int, wanted: int) -> Architecture:
    """The model at the width that brings it nearest to `wanted` parameters."""
    widths = architecture.widths()
    above = bisect.bisect_left(widths, wanted, key=lambda a: count_parameters(a, vocabulary))
    nearest = [architecture, *widths[max(above - 1, 0) : above + 1]]
    return min(nearest, key=lambda a: abs(count_parameters(a, vocabulary) - wanted))
