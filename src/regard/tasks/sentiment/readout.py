"""What `regard data` shows of labelled texts."""

from collections import Counter
from statistics import median_high

from regard.data.labelled import label_key
from regard.tasks.sentiment.labels import distinct_labels, listed
from regard.tasks.sentiment.parts import Source
from regard.tasks.supervised.task import Readout

_SAMPLES = 3


def readout(source: Source) -> Readout:
    tables = source.tables
    rows = [row for table in tables.values() for row in table.rows]
    spelt = {label_key(label): label for label in distinct_labels(row.target for row in rows)}
    counts = Counter(label_key(row.target) for row in rows)
    words = [len(row.source.split()) for row in rows]
    each = ", ".join(f"{len(table.rows):,} in {table.name}" for table in tables.values())
    lines = {"Read": f"{len(rows):,} texts" + f": {each}" * (len(tables) > 1)}
    if columns := tables["train"].columns:
        lines["Columns"] = "{} for the text, {} for the label".format(*columns)
    lines["Labels"] = listed([f"{label[:30]} ({counts[key]:,})" for key, label in spelt.items()])
    lines["Words"] = (
        f"{min(words):,} to {max(words):,} a text; the median is {median_high(words):,}"
    )
    dump = (
        {"text": row.source, "label": spelt[label_key(row.target)]}
        | ({"part": part} if len(tables) > 1 else {})
        for part, table in tables.items()
        for row in table.rows
    )
    samples = [f"{row.target}: {row.source}" for row in rows[:_SAMPLES]]
    return Readout(source.name, lines, dump, source.dropped, samples)
