"""Checks of the tensors that users pass. The kernels trust what gets through."""

import torch
from torch import Tensor, nn

from regard.core.edges import Edges
from regard.core.packed import Stored
from regard.core.precision import is_autocast
from regard.errors import RegardError

FOUR_AXES = "each must be [batch, head, time, dim]; for one head, pass x[:, None]"
_AXES = "[batch, head, query, key]"
_CASTABLE = (torch.float32, torch.bfloat16, torch.float16)  # By autocast.


def check_projected(q: Tensor, k: Tensor, v: Tensor) -> None:
    of_q, of_k, of_v = tuple(q.shape), tuple(k.shape), tuple(v.shape)
    if len(of_q) != 4 or len(of_k) != 4 or len(of_v) != 4:
        problem = FOUR_AXES
    elif of_k[:3] != of_v[:3]:
        problem = "k and v must agree in batch, head and time"
    elif of_q[0] != of_k[0]:
        problem = "they must have one batch size; expand() shares a tensor without copying it"
    elif of_q[3] != of_k[3]:
        problem = "q and k must have the same dim"
    elif not of_k[1] or of_q[1] % of_k[1]:
        problem = "the heads of q must be a multiple of those of k and v"
    else:
        return
    raise misshapen(q, k, v, problem)


def misshapen(q: Tensor, k: Tensor, v: Tensor, problem: str) -> RegardError:
    return RegardError(
        f"q, k and v have shapes {list(q.shape)}, {list(k.shape)} and {list(v.shape)}: {problem}."
    )


def check_widths(score: str, q: Tensor, k: Stored) -> None:
    if q.shape[3] != k.shape[3]:
        raise RegardError(
            f"{score} needs queries and keys of one width, but they are {q.shape[3]} and "
            f"{k.shape[3]}. Add multi-head, or use luong-general."
        )


def one_dtype(q: Tensor, k: Stored, v: Stored) -> tuple[Tensor, Stored, Stored]:
    """Under autocast they are cast, as for any product; outside it they must already agree."""
    if not isinstance(k, Tensor) or not isinstance(v, Tensor):  # A cache's own form.
        return q.to(v.dtype), k, v
    if k.device != q.device or v.device != q.device:
        raise RegardError(
            f"q, k and v are on {q.device}, {k.device} and {v.device}. Move them to one device."
        )
    device = q.device.type
    if device != "meta" and torch.is_autocast_enabled(device) and q.dtype != torch.float64:
        dtype = torch.get_autocast_dtype(device)
        return q.to(dtype), k.to(dtype), v.to(dtype)
    if not q.dtype == k.dtype == v.dtype or not q.is_floating_point():
        raise RegardError(
            f"q, k and v have dtypes {q.dtype}, {k.dtype} and {v.dtype}. "
            "Cast them to one floating-point dtype."
        )
    return q, k, v


def as_mask(mask: Tensor | None, q: Tensor, keys: int) -> Tensor | None:
    if mask is None:
        return None
    if mask.dtype != torch.bool:
        raise RegardError(
            f"mask must be boolean (True = may attend), but has dtype {mask.dtype}. For ones and "
            "zeros, pass mask.bool(); for values to add to the scores, use bias= instead."
        )
    return _per_pair("mask", mask, q, keys)


def as_bias(bias: Tensor | None, q: Tensor, keys: int) -> Tensor | None:
    if bias is None:
        return None
    if not bias.is_floating_point():
        raise RegardError(
            f"bias is added to the scores, so it must be floating-point, not {bias.dtype}. "
            "For True and False, use mask= instead."
        )
    return _per_pair("bias", bias.resolve_neg(), q, keys)


def as_edges(edges: Tensor | Edges, like: Tensor, queries: int, keys: int) -> Edges:
    if not isinstance(edges, Edges):
        edges = Edges(edges, (keys, queries))
    elif (edges.keys, edges.queries) != (keys, queries):
        nodes = keys if keys == queries else (keys, queries)
        raise RegardError(
            f"edges is {edges}, but this call has {keys} keys and {queries} queries. "
            f"Make it with nodes={nodes}."
        )
    check_device("edges", edges.starts, like)
    return edges


def check_sequence(name: str, x: Tensor, dim: int) -> None:
    if not isinstance(x, Tensor):
        raise RegardError(f"{name} must be a torch.Tensor, not {type(x).__name__}.")
    if x.ndim != 3 or x.shape[2] != dim:
        raise RegardError(
            f"{name} must be [batch, time, {dim}] for this layer, but is {list(x.shape)}."
        )


def check_like_weights(module: nn.Module, **inputs: Tensor | None) -> None:
    """Raises for an input on another device than the weights, or in a dtype that nothing casts."""
    if (weight := next(module.parameters(), None)) is None:
        return
    for name, x in inputs.items():
        if x is None:
            continue
        if x.device != weight.device:
            raise RegardError(
                f"{name} is on {x.device}, but the layer's weights are on {weight.device}. "
                "Move one of them with .to(device)."
            )
        cast = is_autocast(x) and x.dtype in _CASTABLE and weight.dtype in _CASTABLE
        if x.dtype != weight.dtype and not cast:
            raise RegardError(
                f"{name} has dtype {x.dtype}, but the layer's weights have {weight.dtype}. "
                f"Pass {name}.to({weight.dtype})."
            )


def check_context(context: Tensor, x: Tensor, dim: int, key_mask: Tensor | None) -> None:
    check_sequence("context", context, dim)
    check_key_mask(key_mask, context, "context")
    if len(context) != len(x):
        raise RegardError(
            f"x is a batch of {len(x)} and context a batch of {len(context)}. Make them equal."
        )


def check_per_token(name: str, values: Tensor, x: Tensor, of: str, or_on_cpu: bool = False) -> None:
    if values.shape != x.shape[:2]:
        raise RegardError(
            f"{name} must be [batch, time] of the {of} in this call, {list(x.shape[:2])}, "
            f"but is {list(values.shape)}."
        )
    if not (or_on_cpu and values.is_cpu):
        check_device(name, values, x)


def check_key_mask(key_mask: Tensor | None, x: Tensor, of: str) -> None:
    if key_mask is None:
        return
    if key_mask.dtype != torch.bool:
        raise RegardError(
            f"key_mask must be boolean (True = a real token), but has dtype {key_mask.dtype}. "
            "Pass key_mask.bool()."
        )
    check_per_token("key_mask", key_mask, x, of)


def _per_pair(name: str, x: Tensor, q: Tensor, keys: int) -> Tensor:
    """`x` with four axes, if it broadcasts over every query and key."""
    check_device(name, x, q)
    full = [*q.shape[:3], keys]
    sizes = zip(reversed(x.shape), reversed(full), strict=False)
    if x.ndim > 4 or any(size != 1 and size != wanted for size, wanted in sizes):
        raise RegardError(
            f"{name} has shape {list(x.shape)}, which does not broadcast to {_AXES} = {full}. "
            f"For one value per key of each sequence, pass {name}[:, None, None, :]."
        )
    return x[(None,) * (4 - x.ndim)]


def check_device(name: str, x: Tensor, like: Tensor) -> None:
    if x.device != like.device:
        raise RegardError(f"{name} is on {x.device}, but the input is on {like.device}. Move it.")
