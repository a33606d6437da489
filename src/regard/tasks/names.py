"""The tasks, by name."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from regard.errors import RegardError, unknown
from regard.tasks.language.task import Language
from regard.tasks.recall.task import Recall
from regard.tasks.saved import run_settings
from regard.tasks.task import Task
from regard.tasks.translation.task import Translation

TASKS: dict[str, type[Task]] = {task.name: task for task in (Translation, Language, Recall)}


def task_named(name: str) -> type[Task]:
    if name not in TASKS:
        error = unknown("task", name, TASKS)
        raise RegardError(f"{error} A corpus goes after --data, and a model after -m.")
    return TASKS[name]


def task_of(run: Path) -> type[Task]:
    name = run_settings(run)["task"]
    if not isinstance(name, str) or name not in TASKS:
        raise RegardError(f"{run} is for the task {name!r}, which this regard lacks. Upgrade it.")
    return TASKS[name]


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


def load(run: str | os.PathLike[str]) -> Any:
    """The model in a run folder: as finished, or else as of its last checkpoint.

    A translator has `translate`, a language model `generate` and `stream`, and a model of the
    recall task `recall`.
    """
    return task_of(Path(run)).load(Path(run))
