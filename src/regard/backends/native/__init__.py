"""The C++ flash kernels, for the CPU."""

import torch

from regard.backends.native import decode, edges, library, lowering, operators
from regard.core.call import Call, Result


def declines(call: Call) -> str | None:
    if library.MISSING:
        return library.MISSING
    if decode.takes(call):
        return None
    if call.q.device.type != "cpu":
        return f"it runs on the CPU, and the tensors are on {call.q.device.type}"
    if call.q.dtype == torch.float64:
        return "it computes in float32, and the tensors are float64"
    if call.needs_plain_autograd():
        return "torch.func and forward-mode derivatives take the reference"
    return lowering.obstacle(call) if call.sight.edges is None else edges.obstacle(call)


def run(call: Call) -> Result:
    if decode.takes(call):
        return decode.run(call)
    if call.sight.edges is not None:
        return edges.run(call)
    out, stats = operators.call_flash(*lowering.inputs_of(call))
    return lowering.result_of(call, out, stats)
