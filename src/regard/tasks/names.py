"""The tasks, by name."""

import importlib
from collections.abc import Iterable
from typing import Any

from regard.catalog.specs import SpecLike
from regard.errors import RegardError, unknown
from regard.tasks.opening import RunName, open_model
from regard.tasks.options import Options
from regard.tasks.stored import Stored
from regard.tasks.task import Task
from regard.tasks.translation import trained as translation
from regard.training.placement import DeviceName, choose_device

# Each is imported when it is named, so that none pays for the libraries of another.
TASKS = ("translation", "language", "recall", "sentiment", "image", "video", "graph", "forecast")
# The fields of Options that every task reads.
_SHARED = (
    *("out", "steps", "minutes", "seed", "lr", "batch_size", "warmup", "weight_decay", "clip"),
    *("validations", "average", "patience", "device", "precision", "optimizer"),
    *("shard", "accumulate", "recompute", "tensorboard"),
)


def task_named(name: str) -> type[Task]:
    if name not in TASKS:
        error = unknown("task", name, TASKS)
        raise RegardError(f"{error} A corpus goes after --data, and a model after -m.")
    return getattr(importlib.import_module(f"regard.tasks.{name}.task"), name.title())


def task_of(stored: Stored) -> type[Task]:
    return task_named(stored.task)


def check_settings(task: type[Task], given: Iterable[str]) -> None:
    """Refuses a setting that only other tasks would read."""
    for name in given:
        if name in _SHARED or name in task.own_settings or not hasattr(Options, name):
            continue
        if owners := [other for other in TASKS if name in task_named(other).own_settings]:
            listed = " and ".join(filter(None, [", ".join(owners[:-1]), owners[-1]]))
            whose = f"{listed} task{'s' * (len(owners) > 1)}"
            raise RegardError(
                f"{name} is a setting of the {whose}, and would do nothing for {task.name}. "
                "Leave it out."
            )


def load(
    run: RunName,
    attention: SpecLike = None,
    *,
    int8: bool = False,
    to: str | None = None,
    prefix: str | None = None,
    device: DeviceName = "auto",
) -> Any:
    """The model in a run folder, or a published model by its name or folder.

    A translator has `translate`, a language model `generate` and `stream`, a model of the recall
    task `recall`, and any other `predict`. `attention` swaps in a mechanism that can use the same
    weights. For T5, `to` chooses the language, or `prefix` any other task. `int8`
    rounds the linear maps to 8 bits, for faster inference on a CPU.

    `device` is "cpu", "cuda" or "cuda:N", and by default a GPU if there is one. The model runs in
    float32, unless it is called under `torch.autocast`.
    """
    chosen = choose_device(device, int8)
    stored = open_model(run, attention).in_int8(int8).on(chosen)
    if to is not None or prefix is not None:
        if stored.task != "translation":
            raise RegardError(
                f"{'--prefix' if to is None else '--to'} is for a translator, and would do nothing "
                f"for {stored.name}. Leave it out."
            )
        model: Any = translation.load(stored, to, prefix)
    else:
        model = task_of(stored).load(stored)
    model.name = stored.name
    return model
