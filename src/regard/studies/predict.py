"""A model's predictions for a file or a folder, as the rows of a table."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from regard.errors import RegardError
from regard.studies.lines import check_places, write_lines
from regard.tasks.names import load
from regard.tasks.opening import open_model
from regard.tasks.options import paths
from regard.tasks.supervised.predictor import Cell, Predictor, Table
from regard.training.placement import Placement

_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def predict_file(
    run: str,
    source: str,
    output: str,
    attention: str | None,
    placement: Placement,
    int8: bool,
    **given: Any,
) -> None:
    """By the name of `output`: JSON Lines, CSV under a header, or else cells between tabs."""
    check_places([source], {"--output": output})
    check_places(paths(given.get("data")), {"--output": output}, of="--data")
    kind = Path(output).suffix.lower()
    if kind in (".xlsx", ".xls", ".json", ".parquet"):
        raise RegardError(f"predict writes no {kind} file. End --output in .csv, .tsv or .jsonl.")
    model = load(run, attention, int8=int8, device=placement.device)
    if not isinstance(model, Predictor):
        raise open_model(run).mistaken("a model of labels or forecasts")
    with placement.autocast():
        write_lines(output, _lines(model.table(source, model.request(**given)), kind))


def _lines(table: Table, kind: str) -> Iterable[str]:
    if kind == ".jsonl":
        records = table.records or (dict(zip(table.header, row, strict=True)) for row in table.rows)
        return map(json.dumps, records)
    rows = chain([table.header], table.rows) if kind == ".csv" or table.headed else table.rows
    return (_line(row, "," if kind == ".csv" else "\t", table.spec) for row in rows)


def _line(row: Sequence[Cell], delimiter: str, spec: str) -> str:
    line = io.StringIO()
    csv.writer(line, delimiter=delimiter).writerow(_cell(cell, spec) for cell in row)
    return line.getvalue().removesuffix("\r\n")


def _cell(cell: Cell, spec: str) -> Cell:
    """A spreadsheet would run text that begins like a formula, unless an apostrophe leads it."""
    if isinstance(cell, str):
        return "'" * cell.startswith(_FORMULA) + cell
    return format(cell, spec) if isinstance(cell, float) else cell
