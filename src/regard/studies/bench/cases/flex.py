"""PyTorch's FlexAttention, compiled, with a block mask that is built outside the timing."""

import time
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from regard.studies.bench.race import Runner
from regard.studies.bench.timing import Way, difference, take_turn

BLOCKS = (128, 64)  # Its default, and one that fits a window more closely.
Allows = Callable[[Tensor, Tensor], Tensor]  # Of a query's and a key's positions.


def runners(
    qkv: Sequence[Tensor], allows: Allows, expected: Tensor, what: str
) -> tuple[list[Runner], dict[str, str]]:
    """One for each size of block, forward only; or the reason why it does not compile."""
    found, skipped = [], {}
    for block in BLOCKS:
        name, began = f"FlexAttention, blocks of {block}", time.perf_counter()
        try:
            way = _compiled(qkv, allows, block)
            with torch.no_grad():
                out = way.attend(0.0)
        except (RuntimeError, NotImplementedError, OSError) as failure:
            cause = str(failure).strip().partition("\n")[0].rstrip(".")
            skipped["FlexAttention"] = f"It did not compile: {cause}. It needs g++, and AVX2."
            break
        seconds, turn = time.perf_counter() - began, partial(take_turn, way, dout=None)
        error = difference([expected], [out], name, what)
        found.append(Runner(name, turn, error=error, compile_seconds=seconds))
    return found, skipped


def _compiled(qkv: Sequence[Tensor], allows: Allows, block: int) -> Way:
    from torch.nn.attention.flex_attention import create_block_mask, flex_attention

    (q, k, v), length = qkv, qkv[0].shape[2]
    mask = create_block_mask(
        lambda batch, head, query, key: allows(query, key), None, None, length, length, "cpu", block
    )
    # With `fullgraph` it fails rather than fall back to its slow eager form.
    compiled = torch.compile(
        lambda: flex_attention(q, k, v, block_mask=mask), fullgraph=True, dynamic=False
    )

    def attend(dropout: float) -> Tensor:
        out = compiled()
        assert isinstance(out, Tensor)
        return out

    return Way(attend)
