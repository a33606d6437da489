"""Where one cost overtakes another, beyond what noise could do."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise
from typing import NamedTuple

from regard.report.bench.measurements import (
    MEASURES,
    Crossing,
    Measure,
    Reading,
    Series,
    is_reading,
)

MARGIN = 1.2  # One process differs from the next by more than its own rounds do.
_GRAIN = 1e6  # Bytes. The resident size is counted in batches of pages.


class _Pair(NamedTuple):
    length: int
    first: Reading
    second: Reading

    @property
    def excess(self) -> float:
        return math.log(self.first["value"] / self.second["value"])


def crossings(lengths: Sequence[int], series: Sequence[Series]) -> list[Crossing]:
    """By measure, and then by length."""
    found = []
    for measure in MEASURES:
        measured = [each for each in series if measure in each["points"]]
        each = (c for a, b in combinations(measured, 2) for c in _of_two(measure, lengths, a, b))
        found += sorted(each, key=lambda crossing: crossing["length"])
    return found


def _of_two(measure: Measure, lengths: Sequence[int], a: Series, b: Series) -> Iterator[Crossing]:
    pairs = [
        _Pair(length, x, y)
        for length, x, y in zip(lengths, a["points"][measure], b["points"][measure], strict=True)
        if is_reading(x) and is_reading(y) and x["value"] and y["value"]
    ]
    leads = [n for n, pair in enumerate(pairs) if _is_clear(measure, pair.first, pair.second)]
    for start, end in pairwise(leads):
        before = pairs[start].excess
        if before * pairs[end].excess > 0:
            continue
        left, right = next(p for p in pairwise(pairs[start:]) if p[1].excess * before < 0)
        share = left.excess / (left.excess - right.excess)
        ahead, behind = (a, b) if before > 0 else (b, a)
        yield Crossing(
            measure=measure,
            ahead=ahead["name"],
            behind=behind["name"],
            between=[pairs[start].length, pairs[end].length],
            length=left.length ** (1 - share) * right.length**share,
            value=left.first["value"] ** (1 - share) * right.first["value"] ** share,
        )


def _is_clear(measure: Measure, *readings: Reading) -> bool:
    less, more = sorted(readings, key=lambda reading: reading["value"])
    if measure == "cache_bytes":  # These are counted, not sampled.
        return less["value"] < more["value"]
    room = _GRAIN if measure == "memory_bytes" else 0
    return less["high"] + room < more["low"] and MARGIN * less["value"] < more["value"]
