"""From two tensors that should be equal, or from an exception, to a verdict."""

import math
import sysconfig
import traceback
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from regard import errors
from regard.report.describe.facts import Outcome

TOLERANCE = 1e-4
_LIBRARIES = [Path(errors.__file__).parent, Path(torch.__file__).parent]


@dataclass(frozen=True)
class Comparison:
    label: str  # A word for the table.
    what: str  # The two sides, in full.
    found: Tensor
    expected: Tensor
    tolerance: float = TOLERANCE
    tokens: Tensor | None = None  # The tokens' places in the input, if they are not 0, 1, 2...
    by_token: bool = True  # Whether the tensors are [batch, time, channel].


@dataclass(frozen=True)
class Gap:
    role: str
    label: str
    what: str
    error: float
    where: str  # Empty if the tensors are close enough.


def gap(role: str, pair: Comparison) -> Gap:
    scale = 1 + pair.expected.abs().nan_to_num(0, 0).max()
    gaps = ((pair.found - pair.expected).abs() / scale).nan_to_num(math.inf, math.inf)
    error = float(gaps.max())
    where = _first(pair, gaps > pair.tolerance) if error > pair.tolerance else ""
    return Gap(role, pair.label, pair.what, error, where)


def _first(pair: Comparison, differs: Tensor) -> str:
    if pair.by_token:
        token, row, channel = differs.transpose(0, 1).nonzero()[0].tolist()
        index = [row, token, channel]
        place = f"token {token if pair.tokens is None else int(pair.tokens[token])}"
        place += f" of row {row}" * (len(differs) > 1) + f", channel {channel}"
    else:
        index = differs.nonzero()[0].tolist()
        place = f"index {index}" if index else "the end"
    found, expected = (float(x[tuple(index)]) for x in (pair.found, pair.expected))
    if not math.isfinite(found + expected):
        return f"{place}: {found:.6g} and {expected:.6g}, which must both be finite"
    return f"{place}: {found:.6g} in place of {expected:.6g}"


def raised(name: str, during: str, error: Exception) -> Outcome:
    """The failure of a property whose measurement ended in an exception."""
    frames = traceback.extract_tb(error.__traceback__)
    frame = ([frame for frame in frames if _is_users(frame.filename)] or frames)[-1]
    where = f"{frame.filename}, line {frame.lineno}"
    if isinstance(error, errors.RegardError):
        return Outcome(name, False, None, f"{during} raised an error", "", str(error))
    cause = f"{type(error).__name__}: {error}"
    return Outcome(name, False, None, f"{during} raised an error", where, cause)


def _is_users(filename: str) -> bool:
    libraries = [*_LIBRARIES, Path(sysconfig.get_path("stdlib"))]
    return not any(Path(filename).is_relative_to(folder) for folder in libraries)
