"""The function that a model of transformers calls in place of its own attention."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from transformers.utils.output_capturing import _active_collector

from regard.bridge.masks import Frame, Unwritten, frame_of, placed
from regard.connectivity.sliding_window import SlidingWindow
from regard.core.call import Call
from regard.core.dropout import Dropout
from regard.core.forms import Dot
from regard.core.sight import Sight
from regard.errors import RegardError
from regard.layers import checks
from regard.layers.record import Step, is_recorded, report
from regard.mixers.pairwise import answer

# Models hand every keyword of their `forward` down to attention. These are meant for something
# else, as are those that begin with "output_". Any other is refused.
_PASSING_THROUGH = frozenset(
    {
        # For the embeddings, the cache and the mask, which have acted by now.
        *("position_ids", "token_type_ids", "mm_token_type_ids", "interpolate_pos_encoding"),
        *("cache", "past_key_values", "cache_position", "use_cache"),
        *("encoder_hidden_states", "encoder_attention_mask"),
        # For the head and the loss.
        *("labels", "shift_labels", "num_items_in_batch", "logits_to_keep", "return_dict"),
        # For other kernels, to size their work and order their sums.
        *("max_length_q", "max_length_k", "seq_idx", "deterministic"),
    }
)


def attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None = None,
    dropout: float = 0.0,
    scaling: float | None = None,
    *,
    is_causal: bool | None = None,
    sliding_window: int | None = None,
    position_bias: Tensor | None = None,
    softcap: float | None = None,
    s_aux: Tensor | None = None,
    cu_seq_lens_q: Tensor | None = None,
    cu_seq_lens_k: Tensor | None = None,
    output_attentions: bool | None = None,
    **others: Any,
) -> tuple[Tensor, Tensor | None]:
    """The output, [batch, query, head, dim], and the weights if they were asked for.

    A mask already holds the model's causality and window. `is_causal` and `sliding_window` say
    what they are when there is none. `s_aux` has a sink for each head.
    """
    _check_known(module, others)
    if len(query) == 1:  # Learned queries are shared by the batch.
        query = query.expand(len(key), -1, -1, -1)
    checks.check_projected(query, key, value)
    q, k, v = checks.one_dtype(query, key, value)
    call = Call(
        q,
        k,
        v,
        Dot(q.shape[3] ** -0.5 if scaling is None else float(scaling)),
        Sight(),
        checks.as_bias(position_bias, q, key.shape[2]),
        Dropout.draw(dropout),
        softcap,
        sinks=_sinks(s_aux, q),
    )
    if attention_mask is not None:
        call = _masked(call, attention_mask)
    else:
        causal = getattr(module, "is_causal", False) if is_causal is None else is_causal
        call = _unmasked(call, bool(causal), sliding_window)
    if cu_seq_lens_q is not None or cu_seq_lens_k is not None:
        call = _packed(call, cu_seq_lens_q, cu_seq_lens_k)

    mixed = answer(call)
    if is_recorded(module):
        frame = frame_of(attention_mask)
        report(
            module, mixed, Step(key, frame.queries.start, frame.keys.start) if frame else Step(key)
        )
    # Some models keep `output_attentions` to themselves, and collect the weights with hooks.
    collected = any(name.endswith("attentions") for name in _active_collector.get() or ())
    weights = mixed.weights() if output_attentions or collected else None
    return mixed.out.transpose(1, 2).contiguous(), weights


def _masked(call: Call, mask: Tensor) -> Call:
    batch, _, queries, keys = call.shape
    if isinstance(mask, Unwritten):
        if mask.written is None and mask.shape == (batch, 1, queries, keys):
            checks.check_device("attention_mask", mask, call.q)
            return replace(call, sight=mask.sight)
        mask = mask.numbers()
    if not mask.is_floating_point():
        return replace(call, sight=Sight(mask=checks.as_mask(mask, call.q, keys)))
    # The lowest float is how transformers writes "blocked".
    blocked = mask == torch.finfo(mask.dtype).min
    bias = checks.as_bias(mask.masked_fill(blocked, -torch.inf), call.q, keys)
    assert bias is not None
    return replace(call, bias=bias if call.bias is None else call.bias + bias)


def _unmasked(call: Call, causal: bool, window: int | None) -> Call:
    if window is None:
        return replace(call, sight=Sight(causal))
    _, _, queries, keys = call.shape
    end = max(queries, keys)
    frame = Frame(range(end - queries, end), range(end - keys, end))
    sight = Sight(causal, patterns=(SlidingWindow(window),))
    return replace(call, sight=placed(sight, frame, call.q.device))


def _packed(call: Call, of_queries: Tensor | None, of_keys: Tensor | None) -> Call:
    """Keeps each query within its own sequence, given where the sequences begin and end."""
    batch, _, queries, keys = call.shape
    if (
        of_queries is None
        or of_keys is None
        or batch != 1
        or of_queries.shape != of_keys.shape
        or (int(of_queries[-1]), int(of_keys[-1])) != (queries, keys)
        or (call.sight.causal and not torch.equal(of_queries, of_keys))
    ):
        raise RegardError(
            "cu_seq_lens_q and cu_seq_lens_k must together divide one row's queries and keys, "
            "alike if attention is causal. Otherwise pad the batch and pass attention_mask."
        )
    bounds = torch.stack([of_keys[:-1], of_keys[1:]], dim=1)
    spans = bounds.repeat_interleave(of_queries.diff(), dim=0).to(call.q.device, torch.int32)
    return call.selecting(spans[None, None, :, None])


def _sinks(s_aux: Tensor | None, q: Tensor) -> Tensor | None:
    if s_aux is not None and s_aux.numel() != q.shape[1]:
        raise RegardError(
            f"s_aux has shape {list(s_aux.shape)}, but regard takes one sink for each of the "
            f'{q.shape[1]} heads. Load this model with attn_implementation="eager".'
        )
    return None if s_aux is None else s_aux.flatten()


def _check_known(module: nn.Module, others: dict[str, Any]) -> None:
    unknown = [
        name
        for name, given in others.items()
        if given is not None and name not in _PASSING_THROUGH and not name.startswith("output_")
    ]
    if unknown:
        raise RegardError(
            f"{type(module).__name__} passes {', '.join(unknown)} to its attention, which regard "
            "does not implement. If you gave it to the model, leave it out; otherwise load the "
            'model with attn_implementation="eager".'
        )
