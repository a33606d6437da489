"""Training, validation and test parts that share no source sentence."""

import hashlib
import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from regard.data.corpus import Pair
from regard.errors import RegardError, warn

_SPACING = re.compile(r"[\s\u00ad\u200b\u2060\ufeff]+")


@dataclass(frozen=True)
class Splits:
    train: list[Pair]
    valid: list[Pair]
    test: list[Pair]


def source_key(text: str) -> str:
    """A key that is equal for sentences that differ only in case or spacing."""
    return _SPACING.sub("", unicodedata.normalize("NFC", text.casefold()))


def source_hash(text: str) -> int:
    """The same key in 64 bits."""
    digest = hashlib.blake2b(source_key(text).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


def split(
    pairs: list[Pair],
    sizes: str | Sequence[float] | None = None,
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
    total, train_size = len(pairs), None
    unit, source = ("row", "text") if labelled else ("pair", "source")
    if sizes is not None:
        train_size, valid_size, test_size = part_sizes(sizes, total, bool(valid), bool(test), unit)
    elif labelled:
        valid_size, test_size = min(1000, total // 10), min(2000, max(1, total // 5))
    else:
        valid_size, test_size = min(500, total // 20), min(1000, max(1, total // 10))

    by_source = defaultdict(list)
    for index, pair in enumerate(pairs):
        by_source[source_key(pair.source)].append(index)
    groups = {
        key: sorted(by_source[key], key=lambda i: (pairs[i].source, pairs[i].target))
        for key in sorted(by_source, key=lambda key: hashlib.sha256(key.encode()).digest())
    }
    given = {source_key(pair.source) for pair in (valid or []) + (test or [])}
    if labelled:
        labels = {key: pairs[group[0]].target for key, group in groups.items()}
        groups = {key: groups[key] for key in _interleaved(labels)}
        given |= set({label: key for key, label in labels.items()}.values())

    def hold_out(part: str, size: int) -> list[Pair]:
        held = [pairs[index] for index in _take(groups, size, given)]
        if sizes is not None and len(held) != size:
            warn(
                f"The {part} part has {len(held):,} {unit}s, not {size:,}, because no "
                f"{source if labelled else 'source sentence'} may be in two parts."
            )
        return held

    if test is None:
        test = hold_out("test", test_size)
    if not test or not groups:
        raise RegardError(
            f"Too little data: {total:,} {unit}(s) with {len(by_source):,} different {source}(s) "
            f"do not give both a training {unit} and a test {unit}. Add {unit}s, or give a --test "
            "file."
        )
    if valid is None:
        valid = hold_out("validation", valid_size)
    kept = islice((index for group in groups.values() for index in group), train_size)
    return Splits([pairs[index] for index in sorted(kept)], valid, test)


def _interleaved(labels: dict[str, str]) -> list[str]:
    """The keys, in an order in which any stretch has each label in its overall proportion."""
    counts, seen, places = Counter(labels.values()), Counter[str](), {}
    for key, label in labels.items():
        places[key] = (seen[label] + 0.5) / counts[label]
        seen[label] += 1
    return sorted(places, key=places.__getitem__)


def _take(groups: dict[str, list[int]], size: int, barred: set[str]) -> list[int]:
    """Remove the first groups that fit in `size`, or else the smallest; never the last one."""
    free = [key for key in groups if key not in barred]
    taken: list[int] = []
    for key in free:
        if len(groups) > 1 and len(taken) + len(groups[key]) <= size:
            taken += groups.pop(key)
    if size and not taken and free and len(groups) > 1:
        return groups.pop(min(free, key=lambda key: len(groups[key])))
    return taken


def part_sizes(
    sizes: str | Sequence[float], total: int, valid: bool, test: bool, unit: str = "pair"
) -> tuple[int | None, int, int]:
    """The units in each part; None for a training part that takes all that is left.

    `valid` and `test` say whether that part is given apart from these `total` units.
    """
    text = sizes if isinstance(sizes, str) else ",".join(map(str, sizes))
    values = [_number(size.strip()) for size in text.split(",")]
    are_counts = all(value.is_integer() for value in values) and sum(values) > 1
    if len(values) != 3 or not all(value >= 0 for value in values):
        raise RegardError(
            f"--split takes three sizes, TRAIN,VALID,TEST, but got {text!r}. "
            f"Give counts of {unit}s, as in 8000,500,1000, or fractions, as in 0.8,0.1,0.1."
        )
    for flag, given, size in (("valid", valid, values[1]), ("test", test, values[2])):
        if given and size:
            raise RegardError(
                f"--split {text} sizes a part that --{flag} already gives. "
                f"Make {flag.upper()} 0, or leave out --{flag}."
            )
    if not values[0]:
        raise RegardError(f"--split {text} leaves nothing to train on. Make TRAIN more than 0.")
    if not values[2] and not test:
        raise RegardError(f"--split {text} leaves nothing to test on. Raise TEST or give --test.")

    if are_counts:
        if sum(values) > total:
            raise RegardError(
                f"--split {text} asks for {sum(values):,.0f} {unit}s, but there are {total:,}. "
                "Lower the counts, or give fractions such as 0.8,0.1,0.1."
            )
        if sum(values) == 100 < total:
            warn(f"--split {text} gives counts, so it uses 100 {unit}s. For percentages, add %.")
        return int(values[0]), int(values[1]), int(values[2])
    whole = math.isclose(sum(values), 1)
    if sum(values) > 1 and not whole:
        raise RegardError(
            f"--split {text} adds up to {sum(values):g}. Give fractions that add up to 1 or "
            f"less, or three whole counts of {unit}s."
        )
    counts = [max(1, round(value * total)) if value else 0 for value in values]
    return None if whole else counts[0], counts[1], counts[2]


def _number(text: str) -> float:
    """A count, a fraction or a percentage; NaN for anything else."""
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        return math.nan
