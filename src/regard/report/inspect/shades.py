"""A heat map for a terminal. It reads without colour too, even where a weight is negative."""

import math
from collections.abc import Sequence

import torch
from rich.cells import cell_len
from rich.text import Text
from torch import Tensor

from regard.errors import counted
from regard.report.formats import escaped

_LABEL = 16  # The most columns that a label takes.
_NUMBER = 4  # The width of -100.
_MARKS = dict(enumerate("≣≡=- ░▒▓█", -4))  # By quarters of the largest magnitude.
_MOST_ROWS = 64
_BLUE, _ORANGE = (0, 90, 160), (190, 80, 0)


def shades(rows: Sequence[str], columns: Sequence[str], weights: Tensor, width: int) -> Text:
    """`weights` is [row, column]. They are numbers if those fit in `width`, and else shades."""
    rows, columns = ([_clipped(label) for label in labels] for labels in (rows, columns))
    margin = max(map(cell_len, rows))
    rows, room = [_right(label, margin) for label in rows], max(width - margin, 8)
    widths = [max(cell_len(label), _NUMBER) for label in columns]
    if sum(widths) + len(widths) <= room:
        return _numbers(rows, columns, weights, widths)
    numbered = dict(enumerate(columns, 1))
    cell = max(_longest_number(weights), len(str(len(columns))))
    if (cell + 1) * len(columns) > room:
        return _blocks(rows, numbered, weights, room - 1, width)
    cell = min(max(cell, _NUMBER), room // len(columns) - 1)
    if max(map(cell_len, columns)) <= cell:  # As a model of characters has them.
        return _numbers(rows, columns, weights, [cell] * len(columns))
    table = _numbers(rows, list(map(str, numbered)), weights, [cell] * len(columns))
    return table.append(f"\n{_key(numbered, width)}")


def _numbers(rows: list[str], columns: list[str], weights: Tensor, widths: list[int]) -> Text:
    peak, unit = peak_of(weights), _unit(weights)
    text = Text(" " * cell_len(rows[0]))
    for label, width in zip(columns, widths, strict=True):
        text.append(f" {_right(label, width)}", "bold")
    for label, row in zip(rows, weights.tolist(), strict=True):
        text.append(f"\n{label}", "bold")
        for weight, width in zip(row, widths, strict=True):
            text.append(f" {_number(weight, unit):>{width}}", colour(weight / peak))
    units = "per cent" if unit == 0.01 else f"units of {unit:g}"
    zero = "; · is exactly 0" if (weights == 0).any() else ""
    return text.append(f"\nEach row reads the columns. Weights are in {units}{zero}.")


def _number(weight: float, unit: float) -> str:
    return "·" if weight == 0 else f"{weight / unit:.0f}"


def _longest_number(weights: Tensor) -> int:
    if not weights.isfinite().all():
        return _NUMBER
    return max(len(_number(float(weight), _unit(weights))) for weight in weights.aminmax())


def _blocks(
    rows: list[str], columns: dict[int, str], weights: Tensor, room: int, width: int
) -> Text:
    high, wide = math.ceil(len(rows) / _MOST_ROWS), math.ceil(len(columns) / room)
    pooled = _farthest_from_zero(_farthest_from_zero(weights, wide).T, high).T
    columns = dict(list(columns.items())[::wide])
    peak, cell = peak_of(pooled), min(room // len(columns), _NUMBER)
    text, seen = Text(), set()
    for line in _ruler(list(columns), cell):
        text.append(f"{' ' * cell_len(rows[0])} {line}\n", "bold")
    for label, row in zip(rows[::high], pooled.tolist(), strict=True):
        text.append(f"{label} ", "bold")
        for weight in row:
            mark = _MARKS[round(weight / peak * 4)] if math.isfinite(weight) else "?"
            text.append(mark * cell, "rgb({},{},{})".format(*_ORANGE) if weight < 0 else "")
            seen.add(mark)
        text.append("\n")
    meanings = {mark: f"{level * peak / 4:.2g}" for level, mark in _MARKS.items() if level}
    scale = [f"{m} {said}" for m, said in (meanings | {"?": "not finite"}).items() if m in seen]
    lines = [_wrapped(["Each row reads the columns.", *scale], width)]
    if high * wide > 1:
        block = f"{counted(high, 'row')} and {counted(wide, 'column')}"
        lines.append(f"A cell is the strongest weight in {block}, named for the first.")
    return text.append("\n".join([*lines, _key(columns, width)]))


def _ruler(numbers: list[int], cell: int) -> list[str]:
    """Numbers that would touch are written downwards."""
    digits = len(str(numbers[-1]))
    if digits < cell:
        return ["".join(f"{n:>{cell}}" for n in numbers)]
    padded = [f"{n:>{digits}}" for n in numbers]
    return ["".join(f"{n[place]:>{cell}}" for n in padded) for place in range(digits)]


def _key(columns: dict[int, str], width: int) -> str:
    return _wrapped(["Columns:", *(f"{n}:{label}" for n, label in columns.items())], width)


def _wrapped(entries: list[str], width: int) -> str:
    lines = entries[:1]
    for entry in entries[1:]:
        joined = f"{lines[-1]}  {entry}"
        lines[-1:] = [joined] if cell_len(joined) <= width else [lines[-1], entry]
    return "\n".join(lines)


def _farthest_from_zero(x: Tensor, size: int) -> Tensor:
    groups = torch.nn.functional.pad(x, (0, -x.shape[1] % size)).unflatten(1, (-1, size))
    return groups.gather(2, groups.abs().argmax(2, keepdim=True))[..., 0]


def peak_of(weights: Tensor) -> float:
    return float(weights.nan_to_num(0, 0, 0).abs().max()) or 1.0


def _unit(weights: Tensor) -> float:
    """Hundredths, or another power of ten for implied weights, which may have any size."""
    peak = peak_of(weights)
    return 0.01 if 0.05 <= peak < 9.99 else 10.0 ** (math.floor(math.log10(peak)) - 1)


def colour(share: float) -> str:
    """The cell has its own paper and ink, so that it reads on a light or a dark terminal."""
    if not math.isfinite(share) or abs(share) < 0.05:
        return ""
    full = _ORANGE if share < 0 else _BLUE
    red, green, blue = (round(255 + (channel - 255) * abs(share)) for channel in full)
    return f"{'#ffffff' if abs(share) > 0.65 else '#000000'} on rgb({red},{green},{blue})"


def _clipped(label: str) -> str:
    text = Text(escaped(label))
    text.truncate(_LABEL, overflow="ellipsis")
    return text.plain


def _right(label: str, width: int) -> str:
    return " " * (width - cell_len(label)) + label
