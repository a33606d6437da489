"""The side of a patch, which must divide both sides of the picture."""

import math

from regard.errors import RegardError

_LARGEST = 16  # The paper's, which larger pictures keep.


def usual_patch(rows: int, columns: int, side: int) -> int:
    """The patch that comes nearest to a grid of `side` by `side`."""
    ideal = min(max(math.sqrt(rows * columns) / side, 1), _LARGEST)
    patch = min(_divisors(rows, columns), key=lambda each: abs(math.log(each / ideal)))
    if not ideal / 2 <= patch <= 2 * ideal:
        raise RegardError(
            f"vit: no patch of about {round(ideal)} pixels tiles a picture of {rows} x {columns}. "
            + _fix(rows, columns, round(ideal))
        )
    return patch


def check_patch(rows: int, columns: int, patch: int) -> None:
    if rows % patch or columns % patch:
        raise RegardError(
            f"vit: patches of {patch} pixels do not tile a picture of {rows} x {columns}. "
            + _fix(rows, columns, patch)
        )


def _divisors(rows: int, columns: int) -> list[int]:
    common = math.gcd(rows, columns)
    return [patch for patch in range(1, common + 1) if common % patch == 0]


def _fix(rows: int, columns: int, patch: int) -> str:
    nearest = "x".join(str(max(round(side / patch), 1) * patch) for side in (rows, columns))
    patches = ", ".join(map(str, _divisors(rows, columns)))
    return f"Resize with --size {nearest}, or set vit(patch=...) to one of: {patches}."
