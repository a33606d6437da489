"""The C++ edge-list kernels, for the CPU, and the operators through which PyTorch sees them."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from regard.backends import by_degree
from regard.backends.definition import gradients_of
from regard.backends.native import edge_launch, lowering
from regard.backends.native.edge_launch import KERNELS, Inputs
from regard.backends.native.registration import define, define_gradient, replace_on_cpu
from regard.core.call import Call, Result
from regard.core.dropout import Dropout
from regard.core.edges import Edges
from regard.core.forms import Additive, Dot, Form, Leaky
from regard.core.sight import Sight


def obstacle(call: Call) -> str | None:
    """What in a call with edges the kernel does not take, if anything."""
    sight = call.sight
    if not KERNELS:
        return "its edge-list kernels were built from another version of regard"
    if not isinstance(call.score, Dot | Additive | Leaky):
        return "the score is neither a dot product nor additive"
    if call.edits:
        return call.edits[0].reason
    if call.normalize is not None or call.cap is not None:
        return "over edges it has only softmax, with no cap"
    if call.terms or call.bias is not None:
        return "over edges it adds no bias"
    masked = sight.mask is not None or sight.segments is not None
    if masked or sight.causal or sight.patterns or sight.selections:
        return "beside edges it takes no restriction but a key mask"
    if not call.q.numel() or not call.values.shape.numel():
        return "the call is empty"
    return None


def run(call: Call) -> Result:
    edges, dropout = call.sight.edges, call.dropout
    assert edges is not None
    q, k, v = (_for_each_head(x.float(), call.shape[1]) for x in (call.q, call.k, call.v))
    name, factor, vector = _lowered(call.score, q)
    learned = (t is not None and t.requires_grad for t in (q, k, v, vector))
    back = edges.reversed() if torch.is_grad_enabled() and any(learned) else None
    out, stats = operator(
        *(q, k, v, vector, edges.starts, edges.sources),
        *((None, None) if back is None else (back.starts, back.sources)),
        call.sight.key_mask,
        dropout.seed if dropout else None,
        name,
        factor,
        dropout.rate if dropout else 0.0,
    )
    return lowering.result_of(call, out, stats)


def _for_each_head(x: Tensor, heads: int) -> Tensor:
    """The kernel takes all of a node's heads at once, so a group's are copied to line up."""
    if x.shape[1] == heads:
        return x
    return x.transpose(1, 2).repeat_interleave(heads // x.shape[1], dim=2).transpose(1, 2)


def _lowered(score: Form, q: Tensor) -> tuple[str, float, Tensor | None]:
    if isinstance(score, Dot):
        return "dot", score.scale, None
    if isinstance(score, Additive):
        return "additive", 0.0, score.vector.float()
    assert isinstance(score, Leaky)
    vector = q.new_ones(q.shape[1], q.shape[3]) if score.vector is None else score.vector.float()
    return "leaky", float(score.slope), vector


def _by_definition(wants_lse: bool, *inputs: Any) -> Result:
    x = Inputs(*inputs)
    score: Form = Dot(x.factor)
    if x.vector is not None:
        score = Additive(x.vector) if x.score == "additive" else Leaky(x.vector, x.factor)
    sight = Sight(key_mask=x.key_mask, edges=_edges_of(x))
    dropout = None if x.seed is None else Dropout(x.dropout, x.seed)
    return by_degree.run(Call(x.q, x.k, x.v, score, sight, dropout=dropout, wants_lse=wants_lse))


def _edges_of(x: Inputs) -> Edges:
    targets = torch.repeat_interleave(x.starts.diff(), output_size=x.sources.shape[0])
    return Edges(torch.stack([x.sources, targets]), (x.k.shape[2], x.q.shape[2]))


_INPUTS = (
    "Tensor q, Tensor k, Tensor v, Tensor? vector, Tensor starts, Tensor sources, "
    "Tensor? key_starts, Tensor? targets, Tensor? key_mask, Tensor? seed, "
    "str score, float factor, float dropout"
)
_VECTOR, _SETTINGS = map(Inputs._fields.index, ("vector", "score"))


def _forward(*inputs: Any) -> tuple[Tensor, Tensor]:
    return edge_launch.forward(Inputs(*inputs))


def _backward(*arguments: Any) -> list[Tensor]:
    x = Inputs(*arguments[5:])
    if x.targets is None:  # The call was traced without gradients.
        back = _edges_of(x).reversed()
        x = x._replace(key_starts=back.starts, targets=back.sources)
    return edge_launch.backward(x, *arguments[:5])


def _fake_forward(*inputs: Any) -> tuple[Tensor, Tensor]:
    return edge_launch.new_outputs(Inputs(*inputs))


def _fake_backward(*arguments: Any) -> list[Tensor]:
    return edge_launch.new_gradients(Inputs(*arguments[5:]), learn_vector=arguments[4])


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(*output, *inputs[:_SETTINGS])
    ctx.settings = inputs[_SETTINGS:]
    ctx.set_materialize_grads(False)


def _differentiate(ctx: Any, dout: Tensor | None, dstats: Tensor | None) -> tuple[Any, ...]:
    out, stats, *tensors = ctx.saved_tensors
    inputs, wanted = (*tensors, *ctx.settings), ctx.needs_input_grad
    dout = torch.zeros_like(out) if dout is None else dout
    dlse = None if dstats is None else -stats[..., 1] * dstats[..., 1]
    if torch.is_grad_enabled():  # create_graph=True
        return gradients_of(partial(_by_definition, dlse is not None), inputs, (dout, dlse), wanted)
    found = backward_operator(out, stats, dout, dlse, wanted[_VECTOR], *inputs)
    return tuple(found[n] if want else None for n, want in enumerate(wanted))


# The results are those of `flash`.
operator = define(f"edges({_INPUTS}) -> (Tensor, Tensor)", _forward, _fake_forward)
backward_operator = define(
    "edges_backward(Tensor out, Tensor stats, Tensor dout, Tensor? dlse, bool learn_vector, "
    f"{_INPUTS}) -> Tensor[]",
    _backward,
    _fake_backward,
)
define_gradient(operator, _save, _differentiate)
if KERNELS:
    replace_on_cpu("sort_edges", edge_launch.sort)
