"""The task and the models that a user names, checked before any data is read."""

import warnings

from regard.errors import RegardError, RegardWarning
from regard.models.architecture import Scale
from regard.models.names import check_name, resolve
from regard.tasks.names import task_named, task_of
from regard.tasks.stored import Stored
from regard.tasks.supervised.task import Supervised
from regard.tasks.task import Task


def choose_task(task: str | None, origin: Stored | None) -> type[Task]:
    if origin is None:
        return task_named("translation" if task is None else task)
    kind = task_of(origin)
    if task is not None and task_named(task) is not kind:
        raise RegardError(
            f"{origin.name} is a model for the {kind.name} task, not for {task}. Name that task, "
            "or none."
        )
    return kind


def check_model(name: object, task: str) -> str:
    """Finds a mistake in a model's name before any time goes on reading a corpus."""
    if not isinstance(name, str):
        raise RegardError(f"A model is named by text, such as 'gru:bahdanau', not {name!r}.")
    if issubclass(task_named(task), Supervised):  # Its models take their shape from the data.
        check_name(name, task)
        return name.strip()
    with warnings.catch_warnings():  # Its notices come when it is resolved for the corpus.
        warnings.simplefilter("ignore", RegardWarning)
        resolve(name, Scale(context=2), task)  # A context that any table of positions holds.
    return name.strip()
