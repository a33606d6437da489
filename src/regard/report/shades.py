"""A heat map for a terminal. It reads without colour too, and a negative weight has its sign."""

import math
from collections.abc import Sequence

import torch
from rich.cells import cell_len
from rich.text import Text
from torch import Tensor

from regard.report.escapes import escaped

_LABEL = 16  # The most columns that a label takes.
_NUMBER = 4  # The width of -100.
_SHADES = " ░▒▓█"
_MOST_ROWS = 64
_BLUE, _ORANGE = (0, 90, 160), (190, 80, 0)


def shades(rows: Sequence[str], columns: Sequence[str], weights: Tensor, width: int) -> Text:
    """`weights` is [row, column]. They are numbers if those fit in `width`, and else shades."""
    rows, columns = ([_clipped(label) for label in labels] for labels in (rows, columns))
    margin = max(map(cell_len, rows))
    room, widths = max(width - margin - 1, 8), [max(cell_len(c), _NUMBER) for c in columns]
    if sum(widths) + len(widths) <= room:
        return _numbers(rows, columns, weights, margin, widths)
    if (_NUMBER + 1) * len(columns) <= room:
        numbers = [str(n) for n in range(len(columns))]
        table = _numbers(rows, numbers, weights, margin, [_NUMBER] * len(columns))
        return table.append("\nColumns: " + "  ".join(f"{n}:{c}" for n, c in enumerate(columns)))
    return _blocks(rows, columns, weights, margin, room)


def _numbers(
    rows: list[str], columns: list[str], weights: Tensor, margin: int, widths: list[int]
) -> Text:
    peak, unit = _peak(weights), _unit(weights)
    text = Text(" " * margin)
    for label, width in zip(columns, widths, strict=True):
        text.append(f" {_right(label, width)}", "bold")
    for label, row in zip(rows, weights.tolist(), strict=True):
        text.append(f"\n{_right(label, margin)}", "bold")
        for weight, width in zip(row, widths, strict=True):
            cell = "·" if weight == 0 else f"{weight / unit:.0f}"
            text.append(f" {cell:>{width}}", _colour(weight / peak))
    units = "per cent" if unit == 0.01 else f"units of {unit:g}"
    return text.append(f"\nEach row reads the columns. Weights are in {units}; · is exactly 0.")


def _blocks(rows: list[str], columns: list[str], weights: Tensor, margin: int, room: int) -> Text:
    high, wide = math.ceil(len(rows) / _MOST_ROWS), math.ceil(len(columns) / room)
    pooled = _farthest_from_zero(_farthest_from_zero(weights, wide).T, high).T
    peak, text = _peak(pooled), Text()
    for label, row in zip(rows[::high], pooled.tolist(), strict=True):
        text.append(f"{_right(label, margin)} ", "bold")
        for weight in row:
            level = round(abs(weight) / peak * 4) if math.isfinite(weight) else None
            mark = "?" if level is None else "-" if level and weight < 0 else _SHADES[level]
            text.append(mark, "rgb({},{},{})".format(*_ORANGE) if weight < 0 else "")
        text.append("\n")
    text.append(f"Each row reads the columns, from {columns[0]} to {columns[-1]}. ")
    if high * wide > 1:
        text.append(f"A cell is the strongest weight in {high} rows and {wide} columns. ")
    return text.append(f"█ is {peak:.2g}, and - is negative.")


def _farthest_from_zero(x: Tensor, size: int) -> Tensor:
    groups = torch.nn.functional.pad(x, (0, -x.shape[1] % size)).unflatten(1, (-1, size))
    return groups.gather(2, groups.abs().argmax(2, keepdim=True))[..., 0]


def _peak(weights: Tensor) -> float:
    return float(weights.nan_to_num(0, 0, 0).abs().max()) or 1.0


def _unit(weights: Tensor) -> float:
    """Hundredths, or another power of ten for implied weights, which may have any size."""
    peak = _peak(weights)
    return 0.01 if 0.05 <= peak < 9.99 else 10.0 ** (math.floor(math.log10(peak)) - 1)


def _colour(share: float) -> str:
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
