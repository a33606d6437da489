"""Checks of the numbers that users give, with one wording for all of them."""

import math
import sys
from numbers import Integral, Real
from typing import Any

from regard.errors import RegardError

# Far above any published model's. A window or a budget costs nothing, and so has no limit.
MOST_REPEATS = 2**10  # Of what is built or done one by one: layers, heads, rounds.
MOST_CHANNELS = 2**16  # Of a head or a latent, and rows of a small table.
MOST_ROWS = 2**24  # Of a table, and cells of a grid's side.
MOST_FACTOR = 10**6


def check_count(owner: str, least: int = 1, *, most: int | None = None, **values: object) -> None:
    """Each value is None or a whole number, `least` or more, and `most` or less."""
    for name, value in values.items():
        if value is not None and not (isinstance(value, Integral) and _number(value) >= least):
            raise RegardError(
                f"{owner}: {name} must be a whole number, {least} or more, but is {value!r}."
            )
    if most is not None:
        check_at_most(owner, most, **values)


def check_at_most(owner: str, most: float, **values: object) -> None:
    """Each value that is a number is `most` or less."""
    for name, value in values.items():
        if _number(value) > most:
            raise RegardError(f"{owner}: {name} must be {most:,} or less, but is {value!r}.")


def check_positive(owner: str, **values: object) -> None:
    """Each value is None or a finite number above 0."""
    for name, value in values.items():
        if value is not None and not _number(value) > 0:
            raise RegardError(f"{owner}: {name} must be a number above 0, but is {value!r}.")


def check_finite(owner: str, **values: object) -> None:
    """Each value is None or a finite number. A tensor is not one: its gradient would be lost."""
    for name, value in values.items():
        if value is not None and not _number(value) > -math.inf:
            raise RegardError(f"{owner}: {name} must be a finite number, but is {value!r}.")


def check_fraction(owner: str, **values: object) -> None:
    """Each value is None or a number from 0 to 1."""
    for name, value in values.items():
        if value is not None and not 0 <= _number(value) <= 1:
            raise RegardError(f"{owner}: {name} must be a number from 0 to 1, but is {value!r}.")


def check_choice(owner: str, choices: tuple[object, ...], **values: object) -> None:
    """Each value is None or one of `choices`."""
    for name, value in values.items():
        if value is not None and value not in choices:
            words = " or ".join(str(choice).lower() for choice in choices)
            raise RegardError(f"{owner}: {name} must be {words}, but is {value!r}.")


def _number(value: Any) -> float:
    """The value if it is a finite number, and otherwise NaN, which fails every comparison."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    return value if is_number and abs(value) <= sys.float_info.max else math.nan
