"""From the files that a user names to a training, a validation and a test part."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from regard.data.labelled import Labelled, label_key, read_labelled, read_parts
from regard.data.reviews import ABOUT, generate_reviews
from regard.data.split import Splits, split
from regard.errors import RegardError, counted, warn
from regard.tasks.options import Files, Options, paths
from regard.tasks.sentiment.labels import distinct_labels, listed

_GENERATED = 10_000


@dataclass(frozen=True)
class Source:
    """The tables that were read, by the part for which each was given."""

    name: str
    tables: dict[str, Labelled]
    generated: bool = False

    @property
    def dropped(self) -> dict[str, int]:
        return dict(sum((Counter(table.dropped) for table in self.tables.values()), Counter()))

    def split(self, sizes: str | Sequence[float] | None) -> Splits:
        valid, test = (t.rows if (t := self.tables.get(p)) else None for p in ("valid", "test"))
        return split(self.tables["train"].rows, sizes, valid=valid, test=test, labelled=True)

    def notes(self) -> list[str]:
        columns = self.tables["train"].columns
        notes = [ABOUT] if self.generated else []
        notes += (
            ["The texts are from {}, and the labels from {}.".format(*columns)] if columns else []
        )
        names = {"valid": "validation", "test": "test"}
        if given := [f"{names[p]} part is {t.name}" for p, t in self.tables.items() if p in names]:
            notes.append(f"The {' and the '.join(given)}.")
        if len(given) < 2:
            notes.append("What is held out has each label in proportion, and no text of training.")
        return notes


def read_source(options: Options) -> Source:
    columns, sheet = options.columns, options.sheet
    if (data := _one(options.data, "data")) is None:
        for name in ("valid", "test", "columns", "sheet"):
            if getattr(options, name) is not None:
                raise RegardError(f"--{name} goes with your own data. Give --data too.")
        reviews = generate_reviews(_GENERATED)
        return Source(reviews.name, {"train": reviews}, generated=True)
    tables = read_parts(data, columns, sheet)
    for part in ("valid", "test"):
        if path := _one(getattr(options, part), part):
            tables[part] = read_labelled(path, columns, sheet, part)
    return Source("standard input" if data == "-" else Path(data).absolute().name, tables)


def labels_of(parts: Splits) -> list[str]:
    """Those of every part, so that a label which training lacks counts against a model."""
    trained = distinct_labels(row.target for row in parts.train)
    if len(trained) < 2:
        raise RegardError(
            f"Every training text has the label {trained[0][:40]!r}, so there is nothing to learn. "
            "Add texts of another label, or choose the column with --columns TEXT,LABEL."
        )
    known = set(map(label_key, trained))
    for part, rows in (("validation", parts.valid), ("test", parts.test)):
        new = [row.target for row in rows if label_key(row.target) not in known]
        found = f"The {part} part has labels that training lacks: {listed(distinct_labels(new))}"
        if new and len(new) == len(rows):
            raise RegardError(f"{found}. Write them as training does: {listed(trained)}.")
        if new:
            warn(f"{found}. That makes {counted(len(new), 'text')} that no model can get right.")
    return distinct_labels(row.target for row in (*parts.train, *parts.valid, *parts.test))


def _one(files: Files | None, flag: str) -> str | None:
    given = paths(files, flag)
    if len(given) > 1:
        raise RegardError(
            f"--{flag} takes one table of texts and labels, but got {len(given)}. Join them, or "
            "give the others to --valid and --test."
        )
    return given[0] if given else None
