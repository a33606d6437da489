"""Tells a spec from a model, and describes it."""

from regard.catalog.entries import CATALOGUE
from regard.catalog.syntax import first_name
from regard.errors import RegardError, unknown
from regard.models.names import ARCHITECTURES
from regard.report.facts import ModelFacts, SpecFacts
from regard.studies.describe.model import describe_architecture, describe_model
from regard.studies.describe.spec import describe_spec
from regard.tasks.stored import names_run, open_model


def is_model(text: str) -> bool:
    architectures = {name for kinds in ARCHITECTURES.values() for name in kinds}
    name = first_name(text)
    if name not in architectures and name not in CATALOGUE:
        raise unknown("mechanism or architecture", name, [*architectures, *CATALOGUE])
    return name not in CATALOGUE or ":" in text


def show(
    text: str,
    *,
    dim: int | None = None,
    heads: int | None = None,
    length: int | None = None,
    vocabulary: int | None = None,
    task: str | None = None,
    attention: str | None = None,
) -> SpecFacts | ModelFacts:
    if names_run(text):
        if (dim, heads, vocabulary, task) != (None,) * 4:
            raise RegardError(
                f"{text} has its own sizes and task. Give only --length or --attention."
            )
        stored = open_model(text, attention)
        size = len(stored.weights["table"] if stored.task == "recall" else stored.vocabulary)
        return describe_architecture(stored.architecture, stored.task, size, length)
    if attention is not None:
        raise RegardError("--attention is for a run or a published model. Write it in the name.")
    if is_model(text):
        if dim is not None or heads is not None:
            raise RegardError("A model's sizes go in its name, as in 'gpt(dim=512, heads=8)'.")
        return describe_model(text, task, vocabulary, length)
    if vocabulary is not None or task is not None:
        raise RegardError(f"Only a model has a vocabulary and a task. Try 'gpt:{text}'.")
    return describe_spec(text, dim, heads, length)
