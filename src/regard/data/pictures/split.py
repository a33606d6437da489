"""Training, validation and test parts of a collection, which depend on no seed."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain

from regard.data.pictures.album import Album
from regard.data.sizes import Sizes, labelled_sizes, part_sizes
from regard.errors import RegardError, warn

Group = list[int]  # Rows whose pixels are the same.

_WORDS = {"train": "training", "valid": "validation", "test": "test"}


@dataclass(frozen=True)
class Splits:
    train: Album
    valid: Album
    test: Album
    how: str  # A sentence.


def split(parts: Mapping[str, Album], sizes: Sizes | None, ordered: bool, noun: str) -> Splits:
    """Holds the parts that are not given out of "train". `sizes` is TRAIN,VALID,TEST.

    Counts take the rows of an `ordered` source as they come. Otherwise each class gives its share
    to each part, and examples with the same pixels stay together.
    """
    pool = parts["train"]
    train, valid, test = _sizes(sizes, len(pool), "valid" in parts, "test" in parts, noun)
    if ordered and sizes is not None and train is not None and _begins_with(sizes, train):
        ends = train, train + valid, train + valid + test
        rows = [list(range(*span)) for span in zip((0, *ends), ends, strict=False)]
        how = "The rows are split in their order: training, then validation, then test."
    else:
        rows = _stratified(pool, train, valid, test)
        how = f"Each class gives its share to each part, and equal {noun}s stay together."
        for word, wanted, got in zip(_WORDS.values(), (train, valid, test), rows, strict=True):
            if sizes is not None and wanted not in (None, len(got)):
                warn(
                    f"The {word} part has {len(got):,} {noun}s, not {wanted:,}, because equal "
                    f"{noun}s stay together and each class keeps one to train on."
                )
    made = {part: pool.take(taken) for part, taken in zip(_WORDS, rows, strict=True)}
    given = [part for part in ("valid", "test") if part in parts]
    made |= {part: parts[part] for part in given}
    _review(made, noun)
    apart = f"The {' and '.join(map(_WORDS.__getitem__, given))} {noun}s were given apart."
    return Splits(**made, how=" ".join([apart] * bool(given) + [how] * (len(given) < 2)))


def _sizes(
    sizes: Sizes | None, total: int, valid: bool, test: bool, noun: str
) -> tuple[int | None, int, int]:
    if sizes is not None:
        try:
            return part_sizes(sizes, total, valid, test, noun)
        except RegardError as error:
            hint = " A part that the data keep apart counts as given." * (valid or test)
            raise RegardError(f"{error}{hint}") from None
    usual_valid, usual_test = labelled_sizes(total)
    return None, 0 if valid else usual_valid, 0 if test else usual_test


def _begins_with(sizes: Sizes, count: int) -> bool:
    """Whether the sizes are counts, and not shares that came to this count."""
    first = sizes.split(",")[0] if isinstance(sizes, str) else sizes[0]
    return "%" not in str(first) and float(first) == count


def _stratified(pool: Album, train: int | None, valid: int, test: int) -> list[list[int]]:
    first, queue = _interleaved(pool)
    tested, validated = _take(queue, test), _take(queue, valid)
    queue = first + queue
    trained = _take(queue, len(pool) if train is None else train)
    return [trained, validated, tested]


def _interleaved(pool: Album) -> tuple[list[Group], list[Group]]:
    """A group of each class; and the rest, of which any stretch has the classes in proportion."""
    same: dict[bytes, Group] = defaultdict(list)
    digests = pool.digests()
    for row in sorted(range(len(pool)), key=lambda row: _scrambled(pool.names[row])):
        same[digests[row]].append(row)
    by_class: dict[str, list[Group]] = defaultdict(list)
    for group in same.values():
        by_class[pool.labels[group[0]]].append(group)
    placed = [
        ((rank + 0.5) / len(groups), group)
        for groups in by_class.values()
        for rank, group in enumerate(groups[1:])
    ]
    placed.sort(key=lambda each: each[0])
    return [groups[0] for groups in by_class.values()], [group for _, group in placed]


def _scrambled(name: str) -> bytes:
    return hashlib.sha256(name.encode()).digest()


def _take(queue: list[Group], size: int) -> list[int]:
    """Removes the first groups that fit in `size`."""
    taken: list[int] = []
    left = []
    for group in queue:
        if len(taken) + len(group) <= size:
            taken += group
        else:
            left.append(group)
    queue[:] = left
    return sorted(taken)


def _review(parts: Mapping[str, Album], noun: str) -> None:
    if not len(parts["train"]) or not len(parts["test"]):
        raise RegardError(
            f"Too little data: there are not enough different {noun}s for both a training part "
            f"and a test part. Add {noun}s, or give --test."
        )
    classes = set(chain.from_iterable(album.labels for album in parts.values()))
    if len(classes) < 2:
        raise RegardError(
            f"Every {noun} is of the class {min(classes)!r}. Give two classes or more: the folder "
            "above the classes' folders, or an array of labels that differ."
        )
    for part, effect in (("train", "cannot learn"), ("test", "is not scored on")):
        if missing := sorted(classes - set(parts[part].labels)):
            named = ", ".join(map(repr, missing[:5])) + ", ..." * (len(missing) > 5)
            warn(
                f"The {_WORDS[part]} part has no {noun} of {named}, so a model {effect} "
                f"{'them' if missing[1:] else 'it'}. Add {noun}s; or if the rows are sorted by "
                "class, give --split as fractions, which takes a share of each."
            )
