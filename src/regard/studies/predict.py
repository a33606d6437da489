"""A model's prediction for each line of a file, as a row of a table."""

import csv
import io
import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from regard.studies.lines import check_places, read_input, write_lines
from regard.tasks.encoding.trained import Prediction, load
from regard.tasks.stored import open_model

Row = Sequence[str | float]
_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def predict_file(
    run: str, source: str, output: str, attention: str | None, batch_size: int, top_k: int | None
) -> None:
    """By the name of `output`: JSON Lines, CSV under a header, or else cells between tabs."""
    check_places(source, {"--output": output})
    model = load(open_model(run, attention))
    model.predict([], batch_size, top_k=top_k)  # A mistake is found before any line is typed.
    texts = read_input(source, "text")
    found = list(zip(texts, model.predict(texts, batch_size, top_k=top_k), strict=True))
    kind = Path(output).suffix.lower()
    if kind == ".jsonl":
        write_lines(output, [json.dumps({"text": text, **asdict(p)}) for text, p in found])
        return
    rows = [_row(text, prediction, model.labels) for text, prediction in found]
    if kind == ".csv":
        header = ["label", *model.labels] if model.labels else ["words", "likeliest"]
        rows.insert(0, ["text", *header])
    write_lines(output, [_line(row, "," if kind == ".csv" else "\t") for row in rows])


def _row(text: str, prediction: Prediction, labels: Sequence[str]) -> Row:
    if labels:
        shares = (prediction.probabilities.get(label, "") for label in labels)
        return [text, prediction.label or "", *shares]
    listed = (", ".join(f"{w} {p:.3f}" for w, p in words.items()) for words in prediction.words)
    return [text, " ".join(next(iter(words)) for words in prediction.words), " | ".join(listed)]


def _line(row: Row, delimiter: str) -> str:
    """A spreadsheet would run text that begins like a formula, unless an apostrophe leads it."""
    cells = (
        "'" * cell.startswith(_FORMULA) + cell if isinstance(cell, str) else f"{cell:.4f}"
        for cell in row
    )
    line = io.StringIO()
    csv.writer(line, delimiter=delimiter).writerow(cells)
    return line.getvalue().removesuffix("\r\n")
