"""What --split says: the size of each part, as a count or as a share."""

import math
from collections.abc import Sequence

from regard.errors import RegardError, warn

Sizes = str | Sequence[float]  # TRAIN,VALID,TEST


def labelled_sizes(total: int) -> tuple[int, int]:
    """The usual validation and test parts, for examples that each have one label."""
    return min(1000, total // 10), min(2000, max(1, total // 5))


def part_sizes(
    sizes: Sizes, total: int, valid: bool, test: bool, unit: str = "pair"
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
