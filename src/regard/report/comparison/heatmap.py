"""A sample's alignments, as the labelled matrices that `assets/scripts/report.js` draws."""

import json
import math
from collections.abc import Sequence

from markupsafe import Markup

from regard.errors import RegardError
from regard.results import Sample

DECIMALS = 3


def heat_map(
    rows: Sequence[str], columns: Sequence[str], weights: Sequence[Sequence[float]], title: str
) -> Markup:
    """Show `weights[row][column]`, on a scale from -1 to 1. `title` is for screen readers."""
    if len(weights) != len(rows) or any(len(row) != len(columns) for row in weights):
        raise RegardError(
            f"{title} has {len(rows)} row labels and {len(columns)} column labels, but "
            f"{len(weights)} rows of {sorted({len(row) for row in weights})} weights."
        )
    # As whole thousandths most cells take two bytes, so even long sentences keep every cell.
    cells = [[round(w * 10**DECIMALS) if math.isfinite(w) else None for w in r] for r in weights]
    return Markup(
        '<heat-map role="group" aria-label="{}" data-rows="{}" data-columns="{}" '
        'data-decimals="{}" data-cells="{}"></heat-map>'
    ).format(title, _json(list(rows)), _json(list(columns)), DECIMALS, _json(cells))


def has_negative_weights(samples: list[Sample]) -> bool:
    outputs = (output for sample in samples for output in sample["outputs"])
    return any(min(row, default=0) < 0 for output in outputs for row in output["alignment"] or [])


def true_links(sample: Sample) -> list[list[float]]:
    """[reference word][source word]: 1 where the corpus links the two, else 0."""
    links = {(source, reference) for source, reference in sample["links"] or []}
    columns, rows = len(sample["source"].split()), len(sample["reference"].split())
    return [[float((column, row) in links) for column in range(columns)] for row in range(rows)]


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
