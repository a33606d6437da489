"""A GRU over a whole sequence, whose steps may attend. csrc/gru.h is the kernel's side."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import linear

from regard.backends import dispatch
from regard.backends.definition import gradients_of
from regard.backends.native import gru as native
from regard.backends.native.decode_launch import NUMBERS
from regard.backends.native.tensors import is_dense
from regard.backends.product import product
from regard.core.call import traced_by_functorch
from regard.core.precision import without_autocast

LEAST_STEPS = 4  # Fewer do not repay the kernel's copy of the weights.
# Beyond both of these a step is mostly its product, which PyTorch does faster in bfloat16.
_FEW_ROWS, _NARROW = 16, 256


class Source(NamedTuple):
    """What each step attends to, with the state z that the step before it left."""

    query_weight: Tensor  # [hidden, dim], from z to the query.
    context_weight: Tensor  # [3 * dim, value_dim], from the context to its share of the gates.
    keys: Tensor  # [batch, key, hidden]
    values: Tensor  # [batch, key, value_dim]
    vector: Tensor  # [hidden]. Key j scores vector . tanh(query + key_j).
    key_mask: Tensor  # [batch, key]


_NO_SOURCE = (None,) * len(Source._fields)


class Steps(NamedTuple):
    """Without a source, the last two have no columns."""

    states: Tensor  # [batch, time, dim]
    contexts: Tensor  # [batch, time, value_dim]
    weights: Tensor  # [batch, time, key], with no gradient.


def reference(
    inputs: Tensor, first: Tensor, weight: Tensor, bias: Tensor, source: Source | None = None
) -> Steps:
    """`inputs`, [batch, time, 3 * dim], is each step's own share of the gates, in nn.GRU's order.

    `first` is the state before them, [batch, dim], and `weight` and `bias` give a state's share.
    """
    z, steps = first, []
    for given in inputs.unbind(1):
        context, weights = (z[:, :0], z[:, :0]) if source is None else _attend(z, source)
        shares = given if source is None else given + linear(context, source.context_weight)
        (a, b, c), (d, e, f) = shares.chunk(3, -1), linear(z, weight, bias).chunk(3, -1)
        reset, keep = torch.sigmoid(a + d), torch.sigmoid(b + e)
        z = keep * z + (1 - keep) * torch.tanh(c + reset * f)
        steps.append((z, context, weights.detach()))
    return Steps(*(torch.stack(each, 1) for each in zip(*steps, strict=True)))


def _attend(z: Tensor, s: Source) -> tuple[Tensor, Tensor]:
    keys, values = (x.where(s.key_mask[..., None], 0) for x in (s.keys, s.values))
    scores = torch.tanh(linear(z, s.query_weight)[:, None] + keys) @ s.vector
    weights = scores.where(s.key_mask, torch.finfo(scores.dtype).min).softmax(-1) * s.key_mask
    return (weights[:, None] @ values).squeeze(1), weights


def takes(x: Tensor, first: Tensor | None, weight: Tensor, attends: bool = False) -> bool:
    """Whether the kernel can serve steps over x, [batch, time, any], and is the faster way."""
    if torch.compiler.is_compiling() or torch._C._is_tracing() or x.shape[1] < LEAST_STEPS:
        return False
    large = len(x) > _FEW_ROWS and weight.shape[1] > _NARROW
    if large and not attends and torch.is_autocast_enabled("cpu"):
        return False
    given = [x] if first is None else [x, first]
    return (
        all(type(y) is Tensor and y.is_cpu and y.dtype in NUMBERS for y in given)
        and is_dense(weight)
        and x.numel() > 0
        and native.is_built()
        and dispatch.allows_native()
        and not traced_by_functorch()
    )


def run(
    inputs: Tensor, first: Tensor, weight: Tensor, bias: Tensor, source: Source | None = None
) -> Steps:
    """`reference` in float32, by the kernel."""
    of_source: tuple[Tensor | None, ...] = source or _NO_SOURCE
    *learned, key_mask = inputs, first, weight, bias, *of_source
    wide = [x if x is None else x.float() for x in learned]
    if torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in wide):
        return Steps(*_Steps.apply(*wide, key_mask))
    return Steps(*native.forward(*wide, key_mask, False)[:3])


class _Steps(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *given: Tensor | None) -> tuple[Tensor, ...]:
        states, contexts, weights, kept = native.forward(*given, True)
        ctx.save_for_backward(*given, states, contexts, weights, kept)
        ctx.mark_non_differentiable(weights)
        ctx.set_materialize_grads(False)
        return states, contexts, weights

    @staticmethod
    def backward(
        ctx: Any, dstates: Tensor | None, dcontexts: Tensor | None, _: None
    ) -> tuple[Tensor | None, ...]:
        *given, states, contexts, weights, kept = ctx.saved_tensors
        with without_autocast(states):
            batched = not all(d is None or torch._C._has_storage(d) for d in (dstates, dcontexts))
            if batched or torch.is_grad_enabled():  # create_graph=True
                return gradients_of(_definition, given, (dstates, dcontexts), ctx.needs_input_grad)
            dinputs, dmapped, dfirst, dkeys, dvalues, dvector = native.backward(
                *given, states, contexts, weights, kept, dstates, dcontexts
            )
            before, gates = torch.cat([given[1][:, None], states[:, :-1]], 1), dinputs.shape[2]
            dweights, dbias = _summed_outer(dmapped, before), dmapped[..., :gates].sum((0, 1))
            of_cell = dinputs, dfirst, dweights[:gates], dbias
            if given[-1] is None:
                return *of_cell, *_NO_SOURCE
            of_maps = dweights[gates:], _summed_outer(dinputs, contexts)
            return *of_cell, *of_maps, dkeys, dvalues, dvector.sum(0), None


def _summed_outer(dy: Tensor, x: Tensor) -> Tensor:
    """The gradient of the matrix that took every step's x to its y."""
    return product(dy.flatten(0, 1).T, x.flatten(0, 1))


def _definition(*given: Any) -> tuple[Tensor, Tensor]:
    """The results of `reference` that have gradients, from the tensors that `_Steps` takes."""
    inputs, first, weight, bias, *source = given
    steps = reference(inputs, first, weight, bias, None if source[0] is None else Source(*source))
    return steps.states, steps.contexts
