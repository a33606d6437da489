"""Scoring a trained model on any data of its task."""

from regard.catalog.specs import SpecLike
from regard.errors import RegardError
from regard.results import Evaluation
from regard.tasks.downloads import downloaded
from regard.tasks.names import check_settings, task_of
from regard.tasks.opening import RunName, open_model
from regard.tasks.options import Counts, Files, gather
from regard.training.placement import DeviceName, Placement
from regard.training.precision import Precision


def evaluate(
    run: RunName,
    data: Files | None = None,
    *,
    attention: SpecLike = None,
    int8: bool = False,
    columns: str | None = None,
    beam: int | None = None,
    to: str | None = None,
    prefix: str | None = None,
    context: int | None = None,
    batch_size: int | None = None,
    pairs: Counts | None = None,
    length: int | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    directed: bool | None = None,
    dates: str | None = None,
    gaps: str | None = None,
    repeats: str | None = None,
    device: DeviceName = "auto",
    precision: Precision = "auto",
) -> Evaluation:
    """Score a run or a published model on all of `data`, with `attention` swapped in if given.

    `beam`, `to` and `prefix` are for a translator, and `context` for a language model. `columns`,
    `sheet`, `decimal`, `directed`, `dates`, `gaps` and `repeats` say how to read a file, as for
    `train`. On a GPU, which `device` takes by default, products are in bfloat16 unless `precision`
    is "float32".

    A model of the recall task takes no data. It is scored on generated test examples, with the
    `pairs` and `length` of its training unless others are given. A graph model with no `data` is
    scored on the test nodes of its own graph. `int8` is as for `load`.
    """
    placement = Placement.for_use(device, precision, int8)
    stored = open_model(run, attention).in_int8(int8).on(placement.device)
    task = task_of(stored)
    given = {"data": data, "columns": columns, "beam": beam, "batch_size": batch_size}
    given |= {"to": to, "prefix": prefix, "context": context, "sheet": sheet, "decimal": decimal}
    given |= {"directed": directed, "dates": dates, "gaps": gaps, "repeats": repeats}
    settings = gather(None, given | {"pairs": pairs, "length": length})
    check_settings(task, settings)
    if data is None and not task.keeps_test:
        raise RegardError(f"To score {stored.name}, name the files with --data.")
    with placement.autocast():
        return task.evaluate(stored, downloaded(task.name, settings, trains=False))
