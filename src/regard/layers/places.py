"""Where the tokens of a layer's call stand: counted, or as the caller gives them."""

from dataclasses import replace

import torch
from torch import Tensor

from regard.catalog.mechanism import Mechanism
from regard.core.memory import Cache, SelfCache
from regard.core.place import Place
from regard.errors import RegardError
from regard.layers import checks
from regard.position.counting import count_positions, number_segments

_UNPLACED = {cached: Place(cached=cached) for cached in (False, True)}


def of_self(
    mechanism: Mechanism,
    x: Tensor,
    key_mask: Tensor | None,
    segments: Tensor | None,
    positions: Tensor | None,
    cache: Cache | None,
) -> Place:
    checks.check_key_mask(key_mask, x, "x")
    if segments is not None:
        if cache is not None:
            raise segments_need_a_pass()
        checks.check_per_token("segments", segments, x, "x")
        segments = number_segments(segments)
    if positions is not None and not mechanism.needs_positions:
        raise RegardError(f"'{mechanism.spec}' reads no positions. Leave out positions=.")
    place = given(x, positions, cache is not None, segments)
    if place.coordinates is not None and not mechanism.transforms:
        raise RegardError("Only rope-nd reads coordinates. Add it, or drop the last axis.")
    counted = place.positions
    if counted is None and (mechanism.needs_positions or segments is not None):
        seen = cache.seen_before(x) if isinstance(cache, SelfCache) else 0
        counted = count_positions(x, key_mask, segments, seen)
        if mechanism.prefix and cache is not None:
            _check_prefix(mechanism.prefix, seen)
    return Place(counted, key_mask, segments, place.coordinates, place.cached)


def of_context(context: Tensor, positions: Tensor | None, of_x: Place) -> Place:
    if (positions is None) != (of_x.positions is None and of_x.coordinates is None):
        raise RegardError("Cross-attention takes positions= and context_positions= together.")
    return replace(given(context, positions, False, of="context"), cached=of_x.cached)


def given(
    x: Tensor, positions: Tensor | None, cached: bool, segments: Tensor | None = None, of: str = "x"
) -> Place:
    """Positions are [batch or 1, time], or [batch or 1, time, axis] for coordinates on a grid."""
    if positions is None:
        return _UNPLACED[cached]
    fits = positions.ndim in (2, 3) and len(positions) in (1, len(x))
    if not fits or positions.shape[1] != x.shape[1] or positions.is_floating_point():
        raise RegardError(
            f"The positions of {of} must be whole numbers, [batch, time] = {list(x.shape[:2])}, "
            f"with a last axis more for a grid, but are {positions.dtype} {list(positions.shape)}."
        )
    positions = positions.to(x.device, torch.long)
    if positions.ndim == 3:
        return Place(coordinates=positions, cached=cached)
    falls = positions[:, 1:] < positions[:, :-1]
    if segments is not None:
        falls = falls & (segments[:, 1:] == segments[:, :-1])
    # Only on the CPU, where reading a number makes nothing wait.
    if x.is_cpu and not torch.compiler.is_compiling() and (falls.any() or (positions < 0).any()):
        raise RegardError(
            f"The positions of {of} must be 0 or more, and never fall within a sequence. "
            "To pack several sequences in a row, pass segments= too."
        )
    return Place(positions, cached=cached)


def segments_need_a_pass() -> RegardError:
    return RegardError(
        "segments packs whole sequences for self-attention, so it cannot be used with "
        "context= or cache=. Give each sequence a row, and pad with key_mask=."
    )


def _check_prefix(prefix: int, seen: Tensor | int) -> None:
    held = torch.as_tensor(seen, device="cpu" if isinstance(seen, int) else None)
    if ((held > 0) & (held < prefix)).any():
        raise RegardError(
            f"The first {prefix} tokens of prefix-lm see each other, so they must reach a cache in "
            f"one call, and this one holds {int(held[held > 0].min())}. Start a new cache."
        )
