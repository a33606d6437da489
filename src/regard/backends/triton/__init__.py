"""Our flash kernels for NVIDIA GPUs, written in Triton over the same forms as the C++ ones.

They are the CUDA side of the same operators, so autograd and torch.compile treat both alike.
Triton is imported at the first call.
"""

from typing import Any

import torch
from torch import Tensor

from regard.backends import blocks, cuda
from regard.backends.native import lowering, operators
from regard.backends.native.launch import Inputs
from regard.core.call import Call, Result

_MOST_SPANS = 64  # Each tile tests its pairs against them all.


def declines(call: Call) -> str | None:
    if reason := cuda.obstacle(call.q) or blocks.obstacle(call) or lowering.obstacle(call):
        return reason
    widest = 128 if call.q.dtype == torch.float32 else 256
    if (width := max(blocks.widths(call))) > widest:
        return f"it takes heads of up to {widest} channels in this dtype, and these have {width}"
    if (spans := blocks.chosen_spans(call)) > _MOST_SPANS:
        return f"it takes up to {_MOST_SPANS} ranges of keys for a query, and these have {spans}"
    return blocks.nondeterministic(call)


def run(call: Call) -> Result:
    out, stats = operators.call_flash(*blocks.inputs_of(call))
    return lowering.result_of(call, out, stats)


def _forward(*inputs: Any) -> tuple[Tensor, Tensor]:
    from regard.backends.triton import launch

    return launch.forward(Inputs(*inputs))


def _backward(*arguments: Any) -> list[Tensor]:
    from regard.backends.triton import launch

    return launch.backward(Inputs(*arguments[5:]), *arguments[:5])


_library = torch.library.Library("regard", "FRAGMENT")
_library.impl("flash", _forward, "CUDA")
_library.impl("flash_backward", _backward, "CUDA")
