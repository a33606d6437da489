"""Tokens that are the cells of a grid, in row order."""

import math
from abc import ABC
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self, cast

from regard.connectivity.choosing import Choosing
from regard.core.arguments import MOST_REPEATS, MOST_ROWS, check_count
from regard.core.parts import Part, Spec, Uses
from regard.errors import RegardError
from regard.position.rope_nd import RoPEND
from regard.subquadratic.hybrid import Hybrid

Grid = tuple[int, ...]  # (rows, columns) or (frames, rows, columns)


class OnGrid(Choosing, ABC):
    """A part for which each sequence's real tokens fill `grid`, or a square if that is None."""

    axis = "domain"
    uses: ClassVar[Uses] = "encoder"
    grid: Grid | None  # A field of each part, after those that are more often given.

    def __post_init__(self) -> None:
        if self.grid is not None:
            object.__setattr__(self, "grid", as_grid(self.name, self.grid))

    @property
    def axes(self) -> int:
        return 2 if self.grid is None else len(self.grid)

    def covering(self, side: int) -> int:
        """`covers`, for a part that prunes nothing from a grid with no side longer than this."""
        if self.grid is None:
            return side**2
        return math.prod(self.grid) if max(self.grid) <= side else 0

    def on(self, grid: Grid) -> Self:
        """The part in a model with this grid."""
        if self.grid not in (None, grid):
            raise _other_grid(self, grid)
        return replace(cast(Any, self), grid=grid)

    def fillings(self, most: int) -> list[int]:
        """The lengths that fill a grid, up to `most`."""
        if self.grid is None:
            return [side**2 for side in range(1, math.isqrt(most) + 1)]
        return [math.prod(self.grid)] if math.prod(self.grid) <= most else []

    def shape(self, tokens: int) -> Grid:
        """The grid that a sequence of so many tokens fills."""
        shape = self.grid or (math.isqrt(tokens),) * 2
        if math.prod(shape) == tokens:
            return shape
        if self.grid is None:
            raise RegardError(
                f"{self.name} reads a sequence as a square, which {tokens} tokens do not fill. "
                f"Give the shape, as in {self.name}(grid=[rows, columns]), and no class token."
            )
        raise RegardError(
            f"{self.name} has a grid of {spell_grid(shape)}, which is {math.prod(shape)} tokens, "
            f"but a sequence has {tokens}. Give it one real token for each cell: no class token, "
            "and mask= rather than key_mask= to hide cells."
        )


def has_grid(spec: Spec) -> bool:
    """Whether some part reads the tokens as the cells of a grid."""
    return any(isinstance(part, OnGrid | RoPEND) for part in _parts(spec))


def grid_patterns(spec: Spec) -> list[OnGrid]:
    """One at most, but for a hybrid."""
    return [part for part in _parts(spec) if isinstance(part, OnGrid)]


def on_grid(spec: Spec, grid: Sequence[int]) -> Spec:
    """The spec with this grid written into each part that reads one."""
    shape = as_grid("on_grid", grid)
    return changed(spec, lambda p: p.on(shape) if isinstance(p, OnGrid) else _turning(p, shape))


def with_one_grid(spec: Spec) -> Spec:
    """The spec in which rope-nd reads the grid that a pattern names."""
    if grid := next((part.grid for part in grid_patterns(spec)), None):
        return changed(spec, lambda p: p if isinstance(p, OnGrid) else _turning(p, grid))
    return spec


def check_no_grid(spec: Spec, units: str) -> None:
    """For a model whose `units` fill no grid."""
    for part in grid_patterns(spec):
        raise RegardError(
            f"{part.name} attends among the cells of a grid, which {units} do not fill. "
            f"Name it in a model for pictures or clips: vit:{part.name}."
        )


def off_grid(spec: Spec) -> Spec:
    """The spec without the parts that read a grid."""
    return changed(spec, lambda part: None)


def changed(spec: Spec, change: Callable[[OnGrid | RoPEND], Part | None]) -> Spec:
    """The spec with each part that reads a grid replaced, or for None left out."""

    def new(part: Part) -> Part | None:
        if isinstance(part, Hybrid):
            first, second = (changed(inner, change) for inner in part.specs)
            return replace(part, first=first, second=second)
        return change(part) if isinstance(part, OnGrid | RoPEND) else part

    return Spec(tuple(filter(None, map(new, spec.parts))))


def check_grid(spec: Spec, grid: Grid) -> None:
    """Raises if some part would read the cells of this grid as those of another."""
    for part in _parts(spec):
        if isinstance(part, OnGrid) and (part.grid or (grid[0], grid[0])) != grid:
            raise _other_grid(part, grid)
        if isinstance(part, RoPEND) and part.grid != grid[1:]:
            raise _other_grid(part, grid)


def as_grid(owner: str, sides: object, name: str = "grid") -> Grid:
    if not isinstance(sides, tuple | list) or len(sides) not in (2, 3) or None in sides:
        raise RegardError(
            f"{owner}: {name} must be [rows, columns] or [frames, rows, columns], but is {sides!r}."
        )
    for side in sides:
        check_count(owner, 1, most=MOST_ROWS, **{f"each side of {name}": side})
    return tuple(map(int, sides))


def check_odd(owner: str, kernel: int | None) -> None:
    check_count(owner, kernel=kernel, most=MOST_REPEATS)
    if kernel and kernel % 2 == 0:
        raise RegardError(f"{owner}: kernel must be odd, so that it has a middle, but is {kernel}.")


def spell_grid(grid: Grid) -> str:
    return " x ".join(map(str, grid))


def _turning(part: RoPEND, grid: Grid) -> RoPEND:
    if part.grid not in (None, grid[1:]):
        raise _other_grid(part, grid)
    return replace(part, axes=len(grid), grid=grid[1:])


def _other_grid(part: OnGrid | RoPEND, grid: Grid) -> RegardError:
    sides = f"grid={list(grid)}"
    if isinstance(part, RoPEND):
        sides = f"axes={len(grid)}, grid={list(grid[1:])}"
    return RegardError(
        f"The input is a grid of {spell_grid(grid)}, which {part} would read as another. "
        f"Write {part.name}({sides})."
    )


def _parts(spec: Spec) -> Iterator[Part]:
    for part in spec.parts:
        yield part
        for inner in part.specs if isinstance(part, Hybrid) else ():
            yield from _parts(inner)
