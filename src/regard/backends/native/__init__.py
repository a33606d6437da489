"""The C++ flash kernels, for the CPU."""

import torch

from regard.backends.native import decode, library, operators
from regard.core.call import Call, Result
from regard.core.forms import Additive, Dot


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
    if not isinstance(call.score, Dot | Additive):
        return "the score is neither a dot product nor additive"
    if call.edits:
        return call.edits[0].reason
    if pattern := call.sight.unlowered():
        return f"{pattern.name} does not give its keys as ranges"
    plain = call.sight.lowered()
    if call.cap or call.terms or call.normalize or call.sinks is not None or call.wants_lse:
        return "it has only softmax, with a dense bias"
    if plain.spans is not None or plain.stride > 1:
        return "it takes one range of keys for each query"
    return None


def run(call: Call) -> Result:
    if decode.takes(call):
        return decode.run(call)
    score, sight, dropout = call.score, call.sight, call.dropout
    out = operators.call_flash(
        call.q.float(),
        call.k.float(),
        call.v.float(),
        score.vector.float() if isinstance(score, Additive) else None,
        None if call.bias is None else call.bias.float(),
        sight.lowered().ranges,
        sight.key_mask,
        sight.mask,
        dropout.seed if dropout else None,
        score.scale if isinstance(score, Dot) else 1.0,
        sight.causal,
        dropout.rate if dropout else 0.0,
    )
    return Result(out.to(call.q.dtype))
