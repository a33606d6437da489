"""Tells a spec from a model, and describes it."""

from regard.catalog.entries import CATALOGUE
from regard.catalog.specs import as_spec
from regard.catalog.synonyms import misnamed
from regard.catalog.syntax import first_name
from regard.core.arrangement import Arrangement
from regard.errors import RegardError
from regard.models.names import ARCHITECTURES, tasks_of
from regard.report.describe.facts import Facts, TrainingPlan
from regard.studies.describe.arrangement import describe_arrangement
from regard.studies.describe.model import describe_architecture, describe_model
from regard.studies.describe.spec import describe_spec
from regard.studies.specimens.arrangements import divided
from regard.tasks.opening import names_run, open_model


def is_model(text: str) -> bool:
    architectures = {name for kinds in ARCHITECTURES.values() for name in kinds}
    name = first_name(text)
    if name not in architectures and name not in CATALOGUE:
        raise misnamed("mechanism or architecture", name, {*architectures, *CATALOGUE})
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
    plan: TrainingPlan | None = None,
) -> Facts:
    if names_run(text):
        if (dim, heads, vocabulary, task) != (None,) * 4:
            raise RegardError(
                f"{text} has its own sizes and task. Give only --length or --attention."
            )
        stored = open_model(text, attention)
        size = len(stored.vocabulary) if stored.reads_text else 0
        size = len(stored.weights["table"]) if stored.task == "recall" else size
        return describe_architecture(stored.architecture, stored.task, size, length, plan)
    if attention is not None:
        raise RegardError("--attention is for a run or a published model. Write it in the name.")
    if is_model(text) or _is_also_model(text, task):
        if dim is not None or heads is not None:
            raise RegardError("A model's sizes go in its name, as in 'gpt(dim=512, heads=8)'.")
        return describe_model(text, task, vocabulary, length, plan)
    if plan is not None:
        raise RegardError(f"--ranks sizes the training of a model. Try 'gpt:{text}'.")
    if vocabulary is not None or task is not None:
        raise RegardError(f"Only a model has a vocabulary and a task. Try 'gpt:{text}'.")
    spec = as_spec(text)
    describe = describe_arrangement if divided(spec)[0] else describe_spec
    return describe(spec, dim, heads, length)


def _is_also_model(text: str, task: str | None) -> bool:
    """`linear` is a spec unless a task is named. `vit` is a model, which shows its entry too."""
    arranges = issubclass(CATALOGUE[first_name(text)].part, Arrangement)
    return bool(tasks := tasks_of(text)) and (arranges or task in tasks)
