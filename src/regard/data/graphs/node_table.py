"""A table with a row for each node: its id, its label, its part of the split, and its features."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

import numpy as np

from regard.data.graphs.graph import Column, Nodes
from regard.data.graphs.roles import GROUPS, IDS, LABELS, SPLITS, TITLES, Roles, column_called
from regard.data.labelled import label_key, without_marks
from regard.data.part_names import PART_NAMES, PARTS
from regard.data.tables.headers import is_total, name_key
from regard.data.tables.numerals import is_missing
from regard.data.tables.rows import Row
from regard.data.tables.sheet import Sheet
from regard.errors import RegardError, counted, warn

_WHOLE = re.compile(r"(-?\d+)\.0+")
_ID_LIKE = re.compile(r"(.*[\W_])?(?i:id|index|idx|row|uuid)|.*[a-z]I[dD]")
_LABEL_LIKE = re.compile(r"label|class|target|^y(id|true|code)?$")
_NO_PART = ("unlabelled", "unlabeled", "unused", "other")
_TRUE = ("1", "1.0", "true", "yes")


def as_name(cell: str) -> str:
    """An id or a label. pandas writes 7 as 7.0 in a column that has a gap."""
    whole = _WHOLE.fullmatch(cell) if cell.endswith("0") else None
    return whole[1] if whole else str(cell)


def spelt_alike(labels: list[str], known: Iterable[str] = ()) -> list[str]:
    """`Good` and `good` are one label, spelt as in `known`, or else as most nodes have it."""
    counts = Counter(labels)
    rising = [*sorted(counts, key=lambda label: (counts[label], label)), *known]
    spelling = {label_key(label): label for label in rising}
    changes = {label: spelling[label_key(label)] for label in counts}
    return [changes[label] for label in labels]


def id_column(sheet: Sheet, roles: Roles) -> int:
    """The one that is named or has a usual name, else the first."""
    if named := roles.recalled(sheet, "id").id:
        return sheet.column(named)
    found = sheet.find(IDS[:-1])
    is_index = bool(sheet.header) and 0 not in sheet.columns and any(sheet.cells(0))
    if found is None and not is_index and not _ID_LIKE.fullmatch(sheet.name(0)):
        found = sheet.find(IDS)
    return (
        found if found is not None else next(i for i in range(sheet.width) if any(sheet.cells(i)))
    )


def read_nodes(sheet: Sheet, roles: Roles, wanted: Mapping[str, bool] | None = None) -> Nodes:
    """`wanted` names the features that a trained model reads, each with whether it is numeric.

    Then the table need not have labels, and nothing is concluded from how its values look.
    """
    key, roles = id_column(sheet, roles), roles.recalled(sheet, "label")
    sheet = _one_row_each(sheet, key)
    parts, of_split = _parts(sheet, roles)
    ignored = [sheet.column(name) for name in roles.ignore]
    free = [i for i in sheet.columns if i not in (key, *of_split, *ignored)]
    named = [sheet.column(name) for name in roles.features]
    if roles.label:
        answer: int | None = sheet.column(roles.label)
    elif wanted is None:
        answer = _label_column(sheet, [i for i in free if i not in named])
    else:
        answer = None
    if answer in (key, *of_split) or {key, answer, *of_split} & set(named):
        raise RegardError(
            f"In {sheet.place}, one column is given two roles: the ids are in {sheet.name(key)}, "
            "and the id, the label, the split and the features need one each. Correct --columns."
        )
    cells = [""] * len(sheet.rows) if answer is None else sheet.cells(answer)
    labels = spelt_alike([as_name(cell) for cell in without_marks(cells)])
    labels = _without_minus_one(labels, sheet.place)

    used = {"id": [key], "label": [] if answer is None else [answer], "split": of_split}
    said = [f"{role}={'+'.join(map(sheet.name, found))}" for role, found in used.items() if found]
    notes = [f"Nodes are from {sheet.place}, with {', '.join(said)}."]
    if wanted is None:
        assert answer is not None
        unfit = {} if named else {i: _unfit(sheet, i, answer, labels) for i in free if i != answer}
        notes += [f"{sheet.name(i)} is no feature: {why}." for i, why in unfit.items() if why]
        features = _features(sheet, named or [i for i, why in unfit.items() if not why])
    else:
        found = ((name, column_called(sheet, name)) for name in wanted)
        features = {n: _values(sheet, i, wanted[n]) for n, i in found if i is not None}
    title = sheet.find(name for name in TITLES if sheet.find([name]) not in (key, answer))
    return Nodes(
        [as_name(cell) for cell in sheet.cells(key)],
        features,
        labels,
        parts,
        titles=None if title is None else sheet.cells(title),
        columns={role: sheet.name(found[0]) for role, found in used.items() if found},
        dropped=sheet.dropped,
        notes=notes,
    )


def _without_minus_one(labels: list[str], place: str) -> list[str]:
    """Beside classes that are numbered, -1 marks a node with none. With only 1, it is a class."""
    others = set(labels) - {"", "-1"}
    if "-1" not in labels or len(others) < 2 or not all(map(str.isdecimal, others)):
        return labels
    warn(
        f"In {place}, -1 is taken for no label, which leaves {counted(labels.count('-1'), 'node')} "
        "unlabelled. If it is a class, give it another name."
    )
    return ["" if label == "-1" else label for label in labels]


def _one_row_each(sheet: Sheet, key: int) -> Sheet:
    rows: dict[str, Row] = {}
    dropped = Counter(sheet.dropped)
    for row in sheet.rows:
        if not (node := as_name(row.cells[key])):
            dropped["node with no id"] += 1
        elif row is sheet.rows[-1] and is_total(node) and row.filled < len(sheet.columns):
            dropped["row of totals"] += 1
        elif (first := rows.setdefault(node, row)) is not row:
            if any(first.cells[i] != row.cells[i] for i in sheet.columns if i != key):
                raise RegardError(
                    f"{sheet.place}: lines {first.line} and {row.line} differ, but both have the "
                    f"id {node[:40]!r} in {sheet.name(key)}. Keep one, or name the column of ids, "
                    "as in --columns id=name."
                )
            dropped["repeated node"] += 1
    if not rows:
        raise RegardError(f"{sheet.place} has no ids in {sheet.name(key)}. Correct --columns.")
    return replace(sheet, rows=list(rows.values()), dropped=dict(dropped))


def _parts(sheet: Sheet, roles: Roles) -> tuple[list[str] | None, list[int]]:
    """Each node's part, and the columns that gave it: one of words, or a mask for each part."""
    ignored = [sheet.column(name) for name in roles.ignore]
    words = [i for i in sheet.columns if i not in ignored and _names_parts(sheet, i)]
    if named := (roles.recalled(sheet, "split") if len(words) > 1 else roles).split:
        words = [sheet.column(named)]
    if len(words) > 1:
        raise RegardError(
            f"{sheet.place} has several splits: {', '.join(map(sheet.name, words))}. Choose one, "
            f"as in --columns split={sheet.name(words[0])}."
        )
    if words:
        return [_part(sheet, row, words[0]) for row in sheet.rows], words
    found = ((sheet.find([f"{word} mask", f"is {word}"]), p) for word, p in PART_NAMES.items())
    masks = {i: part for i, part in found if i is not None and i not in ignored}
    parts = []
    for row in sheet.rows if masks else ():
        chosen = {part for i, part in masks.items() if row.cells[i].lower() in _TRUE}
        if len(chosen) > 1:
            raise RegardError(f"{sheet.place}, line {row.line} is in two parts. Keep it in one.")
        parts.append(min(chosen, default=""))
    return parts or None, list(masks)


def _names_parts(sheet: Sheet, column: int) -> bool:
    values = {cell.lower() for cell in set(sheet.cells(column))}
    parts = {PART_NAMES[value] for value in values if value in PART_NAMES}
    is_called_so = name_key(sheet.name(column)) in SPLITS
    return bool(parts) if is_called_so else {"train", "test"} <= parts and len(values) <= 5


def _part(sheet: Sheet, row: Row, column: int) -> str:
    cell = row.cells[column].lower()
    if cell in PART_NAMES or cell in _NO_PART or is_missing(cell):
        return PART_NAMES.get(cell, "")
    raise RegardError(
        f"{sheet.place}, line {row.line}: {row.cells[column][:40]!r} in {sheet.name(column)} is "
        f"not a part of a split. Write {', '.join(PARTS)}, or leave it blank."
    )


def _label_column(sheet: Sheet, free: list[int]) -> int:
    """By its name; else the last of a bare table, or the only column of a few repeated words."""

    def called(names: Collection[str]) -> list[int]:
        return [i for i in free if name_key(sheet.name(i)) in map(name_key, names)]

    def classes(columns: list[int]) -> list[int]:
        # Gephi's Label is a node's name.
        return [i for i in columns if not _mostly_distinct(sheet.cells(i))]

    found = classes(called(LABELS)) or classes(called(GROUPS))
    if not found:
        found = classes([i for i in free if not sheet.is_numeric(i)] if sheet.header else free[-1:])
    if found and all(_pair_off(sheet.cells(found[0]), sheet.cells(i)) for i in found[1:]):
        return found[0]
    cause = f"it could be {' or '.join(map(sheet.name, found[:6]))}" if found else sheet.outline
    raise RegardError(
        f"Cannot tell which column of {sheet.place} holds the classes: {cause}. Name it, as in "
        f"--columns label={sheet.name(found[0]) if found else 'topic'}."
    )


def _unfit(sheet: Sheet, column: int, answer: int, labels: list[str]) -> str | None:
    """Why a column would tell the model what it should not know, or nothing that it could use."""
    name, cells = sheet.name(column), sheet.cells(column)
    if _pair_off(labels, cells):
        key, same = name_key(name), {as_name(cell) for cell in cells} >= set(labels) - {""}
        is_copy = same and not sheet.is_numeric(column)
        if is_copy or _LABEL_LIKE.search(key) or name_key(sheet.name(answer)) + "id" == key:
            return "it repeats the labels"
        warn(
            f"In {sheet.place}, {name} alone gives every node's label. If it is the label in "
            f"another form, leave it out: --columns ignore={name}."
        )
    if name_key(name) in SPLITS[:1] or _names_parts(sheet, column):
        return "it is a split"
    if not _mostly_distinct(cells):
        return None
    if not sheet.is_numeric(column):
        return "it is text that few nodes share"
    counts_rows = len(cells) > 20 and cells in (
        [*map(str, range(n, n + len(cells)))] for n in (0, 1)
    )
    return "it looks like an id" if _ID_LIKE.fullmatch(name) or counts_rows else None


def _mostly_distinct(cells: list[str]) -> bool:
    counts = [count for cell, count in Counter(cells).items() if not is_missing(cell)]
    return len(counts) > 2 and 2 * counts.count(1) > sum(counts)


def _pair_off(labels: list[str], cells: list[str]) -> bool:
    """Whether each label goes with one value, and each value with one label."""
    pairs = {pair for pair in set(zip(labels, cells, strict=True)) if not is_missing(pair[0])}
    return 1 < len(pairs) == len({a for a, _ in pairs}) == len({b for _, b in pairs})


def _features(sheet: Sheet, columns: list[int]) -> dict[str, Column]:
    for name, count in Counter(map(sheet.name, columns)).items():
        if count > 1:
            raise RegardError(f"{sheet.place} has {count} columns called {name!r}. Rename them.")
    return {sheet.name(i): _values(sheet, i, sheet.is_numeric(i)) for i in columns}


def _values(sheet: Sheet, column: int, numeric: bool) -> Column:
    cells = sheet.cells(column)
    if not numeric:
        return ["" if is_missing(cell) else str(cell) for cell in cells]
    if set(cells) <= {"0", "1"}:  # A bag of words has millions of these.
        return np.fromiter(map("1".__eq__, cells), np.float64)
    return np.array(sheet.numbers(column))
