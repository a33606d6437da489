"""Reading a mask function of transformers as a few plain rules.

transformers describes a mask as a function of a query's and a key's index, composed from a few
small ones. Evaluating it takes time x time memory, so those that are known here are read instead.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor
from transformers import masking_utils

MaskFunction = Callable[..., Any]


@dataclass
class Rules:
    causal: bool = False
    behind: int | None = None  # How many keys before its own a query sees, if not all.
    around: int | None = None  # The same, on both sides.
    segments: Tensor | None = None  # [batch, time]
    renumbered: bool = False  # The rules count by position within a packed sequence.


def read(function: MaskFunction) -> Rules | None:
    """None if any piece of the function is not known."""
    rules = Rules()
    # Within a packed sequence, positions and indices have the same differences.
    known = _add(function, rules) and (rules.segments is not None or not rules.renumbered)
    return rules if known else None


def _add(function: MaskFunction, rules: Rules) -> bool:
    if getattr(function, "__module__", None) != masking_utils.__name__:
        return False
    maker = getattr(function, "__qualname__", "").partition(".")[0]
    held = inspect.getclosurevars(function).nonlocals if "." in function.__qualname__ else {}
    match maker, held:
        case "bidirectional_mask_function", _:
            pass
        case "causal_mask_function", _:
            rules.causal = True
        case "sliding_window_overlay", {"sliding_window": int(window)} if rules.behind is None:
            rules.behind = window - 1
        case "sliding_window_bidirectional_overlay", {"sliding_window": int(reach)} if (
            rules.around is None
        ):
            rules.around = reach
        case "packed_sequence_mask_function", {"packed_sequence_mask": ids} if (
            rules.segments is None
        ):
            rules.segments = ids
        case "remap_positions_for_packed_sequence", {"mask_function": inner}:
            rules.renumbered = True
            return _add(inner, rules)
        case "and_masks", {"mask_functions": pieces}:
            return all(_add(piece, rules) for piece in pieces)
        case _:
            return False
    return True
