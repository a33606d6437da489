"""The masks that transformers builds for `attn_implementation="regard"`.

Models add to masks, slice them and join them, so each is exactly what "eager" would be given: 0
where a key is allowed and the lowest float elsewhere, [batch, 1, query, key]. But where the kernels
have a form for it, it is not written out unless something reads its numbers.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only
from transformers.masking_utils import causal_mask_function, eager_mask, prepare_padding_mask

from regard.bridge import rules
from regard.connectivity.sliding_window import SlidingWindow
from regard.core.sight import Sight
from regard.errors import warn


@dataclass(frozen=True)
class Frame:
    """Which tokens of the whole sequence, cached ones included, a call's queries and keys are."""

    queries: range
    keys: range


class Unwritten(Tensor):
    """A mask that holds a `Sight`, and has numbers only once an operator asks for them."""

    sight: Sight
    write: Callable[[], Tensor]
    written: Tensor | None  # Whoever asked may have changed it, so `sight` then counts no more.

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    @classmethod
    def of(cls, sight: Sight, write: Callable[[], Tensor], shape: list[int], **like: Any) -> Self:
        mask = Tensor._make_wrapper_subclass(cls, shape, **like)
        mask.sight, mask.write, mask.written = sight, write, None
        return mask

    def numbers(self) -> Tensor:
        if self.written is None:
            self.written = self.write().contiguous()
        return self.written

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, operator: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        args, kwargs = tree_map_only(cls, cls.numbers, (args, kwargs or {}))
        return operator(*args, **kwargs)


def make_mask(
    batch_size: int,
    q_length: int,
    kv_length: int,
    q_offset: int | Tensor = 0,
    kv_offset: int = 0,
    mask_function: rules.MaskFunction = causal_mask_function,
    attention_mask: Tensor | None = None,
    dtype: torch.dtype = torch.float32,
    device: torch.device | str = "cpu",
    **options: Any,
) -> Tensor | None:
    """Takes what transformers gives its own `eager_mask`."""
    eager = partial(
        eager_mask,
        batch_size=batch_size,
        q_length=q_length,
        kv_length=kv_length,
        kv_offset=kv_offset,
        mask_function=mask_function,
        attention_mask=attention_mask,
        dtype=dtype,
        device=device,
        **options,
    )
    if torch.compiler.is_compiling() or torch._C._is_tracing():
        return eager(q_offset=q_offset)
    _warn_if_unreached(options.get("config"))
    first = int(q_offset)  # A static cache goes on to change its tensor.
    write = partial(eager, q_offset=first)
    frame = Frame(range(first, first + q_length), range(kv_offset, kv_offset + kv_length))

    found = rules.read(mask_function)
    sight = None if found is None else _sight(found, frame, torch.device(device))
    # transformers forbids the skip on a step that it may hand to a compiled model.
    for_compiler = q_length == 1 and not options.get("allow_is_causal_skip", True)
    if sight is None or (sight.causal and for_compiler):
        mask = write()
    else:
        sight = replace(sight, key_mask=_real_keys(attention_mask, frame, batch_size))
        open_to_all = sight.key_mask is None and not (sight.causal or sight.patterns)
        if open_to_all and options.get("allow_is_bidirectional_skip"):
            return None
        shape = [batch_size, 1, q_length, kv_length]
        unskipped = partial(write, allow_is_bidirectional_skip=False)
        mask = Unwritten.of(sight, unskipped, shape, dtype=dtype, device=device)
    if mask is not None:
        mask.regard_frame = frame
    return mask


def frame_of(mask: Tensor | None) -> Frame | None:
    """None for a mask that the model or its user made."""
    return getattr(mask, "regard_frame", None)


def placed(sight: Sight, frame: Frame, device: torch.device) -> Sight:
    """The sight with the positions that windows and segments are measured in."""
    query, key = (torch.arange(r.start, r.stop, device=device) for r in (frame.queries, frame.keys))
    return replace(sight, query_positions=query[None], key_positions=key[None])


def _sight(found: rules.Rules, frame: Frame, device: torch.device) -> Sight | None:
    """None where the kernels have no form for the rules."""
    queries, keys = frame.queries, frame.keys
    if found.causal and queries.stop != keys.stop:  # A static cache, with room to spare.
        return None
    if found.behind is not None and not (found.causal and found.behind >= 0):
        return None
    segments = found.segments
    if segments is not None and not queries == keys == range(segments.shape[1]):
        return None
    farthest = max(queries.stop - keys.start, keys.stop - queries.start) - 1
    if found.causal:
        farthest = queries.stop - keys.start - 1
    reaches = [r for r in (found.behind, found.around) if r is not None and r < farthest]
    windows = tuple(SlidingWindow(reach + 1) for reach in reaches)
    sight = Sight(found.causal, patterns=windows, segments=segments)
    return placed(sight, frame, device) if windows or segments is not None else sight


def _real_keys(padding: Tensor | None, frame: Frame, batch: int) -> Tensor | None:
    """[batch, key], or None if no key is padding."""
    if padding is None:
        return None
    keys = frame.keys
    real = prepare_padding_mask(padding, len(keys), keys.start)[:batch, keys.start : keys.stop]
    return None if real.all() else real.bool().expand(batch, -1)


def _warn_if_unreached(config: Any) -> None:
    """transformers accepts any registered name for a model that never looks it up."""
    home = type(config).__module__
    if not home.startswith("transformers.models."):
        return
    model = sys.modules.get(home.replace(".configuration_", ".modeling_"))
    names = vars(model) if model else {}
    own_attention = any(name.endswith("Attention") for name in names)
    if own_attention and "ALL_ATTENTION_FUNCTIONS" not in names:
        warn(
            f"transformers does not route {config.model_type} through its AttentionInterface, "
            'so attn_implementation="regard" has no effect: the model runs its own attention.'
        )
