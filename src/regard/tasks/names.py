"""The tasks, by name."""

from collections.abc import Iterable
from typing import Any

from regard.catalog.specs import SpecLike
from regard.errors import RegardError, unknown
from regard.tasks.encoding import trained as encoding
from regard.tasks.language.task import Language
from regard.tasks.recall.task import Recall
from regard.tasks.stored import RunName, Stored, open_model
from regard.tasks.task import Task
from regard.tasks.translation import trained as translation
from regard.tasks.translation.task import Translation

TASKS: dict[str, type[Task]] = {task.name: task for task in (Translation, Language, Recall)}


def task_named(name: str) -> type[Task]:
    if name not in TASKS:
        error = unknown("task", name, TASKS)
        raise RegardError(f"{error} A corpus goes after --data, and a model after -m.")
    return TASKS[name]


def task_of(stored: Stored) -> type[Task]:
    if stored.task not in TASKS:
        raise RegardError(
            f"{stored.name} is an encoder, and regard has no task yet on which to train or score "
            "one. Use it with `regard predict` or `regard inspect`."
        )
    return TASKS[stored.task]


def check_settings(task: type[Task], given: Iterable[str]) -> None:
    """Refuses a setting that only other tasks would read."""
    for name in given:
        owners = [other.name for other in TASKS.values() if name in other.own_settings]
        if owners and task.name not in owners:
            whose = f"{' and '.join(owners)} task{'s' * (len(owners) > 1)}"
            raise RegardError(
                f"{name} is a setting of the {whose}, and would do nothing for {task.name}. "
                "Leave it out."
            )


def load(
    run: RunName, attention: SpecLike = None, *, to: str | None = None, prefix: str | None = None
) -> Any:
    """The model in a run folder, or a published model by its name or folder.

    A translator has `translate`, a language model `generate` and `stream`, an encoder `predict`,
    and a model of the recall task `recall`. `attention` swaps in a mechanism that can use the same
    weights. For T5, `to` chooses the language, or `prefix` any other task.
    """
    stored = open_model(run, attention)
    if to is not None or prefix is not None:
        if stored.task != "translation":
            raise RegardError(
                f"{'--prefix' if to is None else '--to'} is for a translator, and would do nothing "
                f"for {stored.name}. Leave it out."
            )
        model: Any = translation.load(stored, to, prefix)
    else:
        model = encoding.load(stored) if stored.task == "encoding" else task_of(stored).load(stored)
    model.name = stored.name
    return model
