"""Training, validation and test parts that share no source sentence."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from regard.data import mapped
from regard.data.corpus import Pair
from regard.data.mapped import Array
from regard.data.sizes import Sizes, labelled_sizes, part_sizes
from regard.errors import RegardError, counted, warn

_INVISIBLE = re.compile("[\u00ad\u200b\u2060\ufeff]")


@dataclass(frozen=True)
class Splits:
    train: list[Pair]
    valid: list[Pair]
    test: list[Pair]


def source_key(text: str) -> str:
    """A key that is equal for sentences that differ only in case or spacing."""
    return _INVISIBLE.sub("", "".join(unicodedata.normalize("NFC", text.casefold()).split()))


def source_hash(text: str) -> int:
    """The same key in 64 bits."""
    digest = hashlib.blake2b(source_key(text).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


def split(
    pairs: Sequence[Pair],
    sizes: Sizes | None = None,
    *,
    valid: list[Pair] | None = None,
    test: list[Pair] | None = None,
    labelled: bool = False,
) -> Splits:
    """Hold the parts not given out of `pairs`, keeping all pairs of one source together.

    `sizes` is TRAIN,VALID,TEST, as row counts or fractions. Sources are taken in the order of
    their hashes, so the parts depend on no seed and not on the order of `pairs`, which only
    `train` keeps. Pairs whose source is in a given part stay in `train`.

    If the pairs are `labelled` texts, each part gets each label in proportion, and no label is
    held out altogether. The parts are larger too, since a label says less than a translation.
    """
    train, held_valid, held_test = split_indices(pairs, sizes, valid, test, labelled)
    return Splits(
        [pairs[index] for index in train],
        [pairs[index] for index in held_valid] if valid is None else valid,
        [pairs[index] for index in held_test] if test is None else test,
    )


def split_indices(
    pairs: Sequence[Pair],
    sizes: Sizes | None = None,
    valid: Sequence[Pair] | None = None,
    test: Sequence[Pair] | None = None,
    labelled: bool = False,
) -> tuple[Array, Array, Array]:
    """The parts of `split` as indices of `pairs`. A part that is given has none."""
    total, train_size = len(pairs), None
    unit, source = ("row", "text") if labelled else ("pair", "source")
    if sizes is not None:
        train_size, valid_size, test_size = part_sizes(sizes, total, bool(valid), bool(test), unit)
    elif labelled:
        valid_size, test_size = labelled_sizes(total)
    else:
        valid_size, test_size = min(500, total // 20), min(1000, max(1, total // 10))

    groups = _Groups(pairs)
    sources = groups.left
    given = {_digest(pair.source) for pair in chain(valid or [], test or [])}
    if labelled:
        labels = {group: pairs[groups.members(group)[0]].target for group in groups.order}
        groups.order = _interleaved(labels)
        given |= set(map(groups.digest, {label: group for group, label in labels.items()}.values()))

    def hold_out(part: str, size: int) -> Array:
        held = mapped.joined(groups.take(size, given))
        if sizes is not None and len(held) != size:
            warn(
                f"The {part} part has {len(held):,} {unit}s, not {size:,}, because no "
                f"{source if labelled else 'source sentence'} may be in two parts."
            )
        return held

    held_test = hold_out("test", test_size) if test is None else mapped.zeros(0)
    if not (test or len(held_test)) or not groups.left:
        raise RegardError(
            f"Too little data: {counted(total, unit)} with "
            f"{counted(sources, f'different {source}')} cannot give both a training {unit} and a "
            f"test {unit}. Add {unit}s, or give a --test file."
        )
    held_valid = hold_out("validation", valid_size) if valid is None else mapped.zeros(0)
    return groups.rest(train_size), held_valid, held_test


def _digest(source: str) -> bytes:
    return hashlib.sha256(source_key(source).encode()).digest()[:16]


class _Groups:
    """The pairs of each source. Groups are numbered in the order of their sources' hashes."""

    def __init__(self, pairs: Sequence[Pair]) -> None:
        # A digest and then an index, as bytes that sort in place.
        records = (_digest(pair.source) + index.to_bytes(8) for index, pair in enumerate(pairs))
        rows = mapped.Spool(records).array("S24")
        rows.sort()
        columns = rows.view(">i8").reshape(-1, 3)
        self._pairs, self._digests, self._indices = pairs, columns[:, :2], columns[:, 2]
        self._bounds = mapped.joined(chain(mapped.run_starts(self._digests), [[len(pairs)]]))
        self._taken = mapped.zeros(len(pairs), bool)
        self.left = len(self._bounds) - 1
        self.order: Sequence[int] = range(self.left)

    def digest(self, group: int) -> bytes:
        return self._digests[self._bounds[group]].tobytes()

    def members(self, group: int) -> list[int]:
        """In an order that does not depend on the file's."""
        pairs = self._pairs
        return sorted(self._rows(group).tolist(), key=lambda i: (pairs[i].source, pairs[i].target))

    def take(self, size: int, barred: set[bytes]) -> Iterator[list[int]]:
        """Remove the first groups that fit in `size`, or else the smallest; never the last one."""
        room = size
        for group in self._free(barred):
            if not room or self.left < 2:
                return
            if (count := len(self._rows(group))) <= room:
                room -= count
                yield self._remove(group)
        if room == size:
            smallest = min(self._free(barred), key=lambda g: len(self._rows(g)), default=None)
            if smallest is not None:
                yield self._remove(smallest)

    def rest(self, size: int | None) -> Array:
        """The first `size` pairs of the groups that are left, or all, in the order of the file."""
        if size is not None:
            for group in self._free(set()):
                rows = self._rows(group)
                if size < len(rows):
                    self._taken[self.members(group)[size:] if size else rows] = True
                size = max(size - len(rows), 0)
        spans = mapped.spans(len(self._taken))
        return mapped.joined(span.start + np.flatnonzero(~self._taken[span]) for span in spans)

    def _rows(self, group: int) -> Array:
        return self._indices[self._bounds[group] : self._bounds[group + 1]]

    def _free(self, barred: set[bytes]) -> Iterator[int]:
        left = (g for g in self.order if not self._taken[self._indices[self._bounds[g]]])
        return (group for group in left if not barred or self.digest(group) not in barred)

    def _remove(self, group: int) -> list[int]:
        self._taken[self._rows(group)] = True
        self.left -= 1
        return self.members(group)


def _interleaved(labels: dict[int, str]) -> list[int]:
    """The keys, in an order in which any stretch has each label in its overall proportion."""
    counts, seen, places = Counter(labels.values()), Counter[str](), {}
    for key, label in labels.items():
        places[key] = (seen[label] + 0.5) / counts[label]
        seen[label] += 1
    return sorted(places, key=places.__getitem__)
