"""The memory that a model needs to decode."""

import torch

from regard.models.translation.translator import Translator

_CACHED_TOKENS = 50


@torch.no_grad()
def cache_bytes(network: Translator) -> int:
    """Bytes that the decoder holds for one sentence, after 50 source and 50 target tokens."""
    tokens = network.table.new_zeros(
        1, min(_CACHED_TOKENS, network.longest or _CACHED_TOKENS)
    ).long()
    state = network.encode(tokens, torch.ones_like(tokens, dtype=torch.bool))
    network.decode(tokens, state)
    return state.nbytes
