"""Allocates the kernels' results, describes tensors to them, and calls them."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from regard.backends.native import library
from regard.backends.native.library import Problem, View
from regard.backends.native.tensors import new_by_token
from regard.core.dropout import Dropout

_TILE = 64  # kTile in csrc/matrix.h.
# Below about this many multiplications, waking a second thread costs more than it saves.
_WORTH_THREADS = 100_000


class Inputs(NamedTuple):
    """A call in plain forms, with floats in float32. A plain call gives only the first twelve."""

    q: Tensor
    k: Tensor
    v: Tensor
    vector: Tensor | None
    bias: Tensor | None
    ranges: Tensor | None
    key_mask: Tensor | None
    mask: Tensor | None
    seed: Tensor | None
    scale: float
    causal: bool
    dropout: float
    by_query: Tensor | None = None  # The tables of `ByOffset`.
    by_key: Tensor | None = None
    of_query: Tensor | None = None  # The sides of `Difference`, in float64.
    of_key: Tensor | None = None
    slopes: Tensor | None = None
    query_positions: Tensor | None = None  # If a table, the slopes or the stride needs them.
    key_positions: Tensor | None = None
    spans: Tensor | None = None  # `Lowered.spans`, with its last two axes as one.
    stride: int = 1
    cap: float | None = None
    shift: float | None = None  # Of `Logistic`. None is softmax.


# The inputs that may have gradients.
LEARNED = ("q", "k", "v", "vector", "bias", "by_query", "by_key", "of_query", "of_key")
_LEARNED_TERMS = LEARNED[5:]


def new_outputs(x: Inputs) -> tuple[Tensor, Tensor]:
    return _laid_out_like(x.q, x.v.shape[3]), x.q.new_empty(*x.q.shape[:3], 2, dtype=torch.float)


def new_gradients(x: Inputs, learn_bias: bool) -> list[Tensor]:
    """For q, k, v, vector and bias, with no elements if not wanted; then for each given term."""
    dq, dk, dv = (_laid_out_like(t, t.shape[3]) for t in x[:3])
    dvector = x.q.new_empty(0 if x.vector is None else x.vector.shape)
    dbias = x.bias.new_empty(x.bias.shape) if learn_bias and x.bias is not None else dq.new_empty(0)
    return [dq, dk, dv, dvector, dbias, *(t.new_empty(t.shape) for t in _terms(x).values())]


def forward(x: Inputs) -> tuple[Tensor, Tensor, int]:
    """The output, the row statistics, and the number of tiles that were computed."""
    out, stats = new_outputs(x)
    x = _readable(x)
    problem = _describe(x, out, stats)
    return out, stats, _checked(library.KERNELS[library.instruction_set].forward(problem))


def backward(
    x: Inputs, out: Tensor, stats: Tensor, dout: Tensor, dlse: Tensor | None, learn_bias: bool
) -> list[Tensor]:
    """The gradients that `new_gradients` lists. `dlse` is for the log of each row's sum."""
    dq, dk, dv, dvector, dbias, *dterms = gradients = new_gradients(x, learn_bias)
    if not stats.numel() or not x.k.shape[2]:
        return [gradient.zero_() for gradient in gradients]
    x, dout = _readable(x), _dense_rows(dout)
    problem = _describe(x, out, stats)
    batch, heads, _, dim = x.q.shape
    tasks = batch * problem.kv_heads
    if learn_bias:
        # The kernel adds whole rows, so a bias that is constant along the keys is widened.
        wide = (
            dbias
            if dbias.shape[3] == problem.keys
            else dq.new_empty(*dbias.shape[:3], problem.keys)
        )
        problem.dbias = _view(wide.zero_())
        tasks = len(dbias) * min(dbias.shape[1], problem.kv_heads)
    splits = problem.splits = _splits(tasks, problem.threads, problem.keys)
    dq_parts = dq if splits == 1 else dq.new_empty(splits * batch, *dq.shape[1:])
    problem.dout, problem.dq, problem.dk, problem.dv = map(_view, (dout, dq_parts, dk, dv))
    if x.vector is not None:
        dvector_parts = dq.new_empty(splits * batch, heads, 1, dim)
        problem.dvector = _view(dvector_parts)
    if dlse is not None:
        problem.dlse = _view(dlse[..., None])
    term_parts = []
    for name, term in _terms(x).items() if dterms else ():
        term_parts.append(term.new_zeros(splits, batch, heads, *term.shape[2:]))
        setattr(problem, f"d{name}", _view(_with_columns(term_parts[-1].flatten(0, 1))))

    _checked(library.KERNELS[library.instruction_set].backward(problem))

    if splits > 1:
        torch.sum(dq_parts.unflatten(0, (splits, batch)), 0, out=dq)
    if x.vector is not None:
        torch.sum(dvector_parts, (0, 2), out=dvector)
    if learn_bias and wide is not dbias:
        torch.sum(wide, 3, keepdim=True, out=dbias)
    for gradient, parts in zip(dterms, term_parts, strict=True):
        gradient.copy_(parts.sum_to_size(gradient.shape))
    return gradients


def _terms(x: Inputs) -> dict[str, Tensor]:
    if x.by_query is None and x.by_key is None and x.of_key is None:
        return {}
    return {name: term for name in _LEARNED_TERMS if (term := getattr(x, name)) is not None}


def _splits(tasks: int, threads: int, keys: int) -> int:
    """Into how many hands to deal the keys, so that every thread gets as many tasks."""
    if tasks >= 4 * threads:
        return 1
    return min(threads // math.gcd(tasks, threads), math.ceil(keys / _TILE))


def _describe(x: Inputs, out: Tensor, stats: Tensor) -> Problem:
    batch, heads, queries, dim = x.q.shape
    _, kv_heads, keys, value_dim = x.v.shape
    problem = Problem(batch, heads, kv_heads, queries, keys, dim, value_dim, x.causal)
    problem.scale, problem.parallel_for = x.scale, library.PARALLEL_FOR
    work = batch * heads * queries * keys * (dim + value_dim)
    problem.threads = torch.get_num_threads() if work > _WORTH_THREADS else 1
    problem.q, problem.k, problem.v, problem.out, problem.stats = map(_view, (*x[:3], out, stats))
    if x.seed is not None:
        dropout = Dropout(x.dropout, x.seed)
        problem.seed, problem.drop_below = int(x.seed), max(dropout.threshold, 1)
        problem.keep_scale = dropout.keep_scale
    if x.vector is not None:
        problem.vector = _view(x.vector[None, :, None])
    if x.ranges is not None:
        problem.ranges = _view(x.ranges[:, None])
    if x.key_mask is not None:
        problem.key_mask = _view(x.key_mask[:, None, None])
    if x.mask is not None:
        problem.mask = _view(x.mask)
    if x.bias is not None:
        problem.bias = _view(x.bias)
    if x.cap is not None:
        problem.cap = x.cap
    if x.shift is not None:
        problem.logistic, problem.shift = True, x.shift
    if x.key_positions is not None or x.of_key is not None or x.spans is not None:
        _describe_tokens(x, problem)
    return problem


def _describe_tokens(x: Inputs, problem: Problem) -> None:
    """The forms with something for each token. Expanding refuses one that is too short to read."""

    def per(tokens: int, tensor: Tensor, columns: int = 1) -> View:
        return _view(_with_columns(tensor).expand(problem.batch, problem.heads, tokens, columns))

    queries, keys = problem.queries, problem.keys
    if x.spans is not None:
        problem.span_count = x.spans.shape[3] // 2
        problem.spans = per(queries, x.spans, 2 * problem.span_count)
    if x.of_query is not None and x.of_key is not None:
        problem.of_query, problem.of_key = per(queries, x.of_query), per(keys, x.of_key)
    if x.query_positions is None or x.key_positions is None:
        return
    problem.query_positions = per(queries, x.query_positions[:, None])
    problem.key_positions = per(keys, x.key_positions[:, None])
    problem.stride = x.stride
    if x.slopes is not None:
        problem.slopes = per(1, x.slopes[None, :, None])
    if x.by_query is not None:
        problem.query_radius = x.by_query.shape[3] // 2
        problem.by_query = per(queries, x.by_query, 2 * problem.query_radius + 1)
    if x.by_key is not None:
        problem.key_radius = x.by_key.shape[3] // 2
        problem.by_key = per(keys, x.by_key, 2 * problem.key_radius + 1)


def _with_columns(x: Tensor) -> Tensor:
    return x if x.ndim == 4 else x[..., None]


def _view(x: Tensor) -> View:
    """An axis of one element gets a stride of 0, and so broadcasts."""
    (b, h, r, c), (batch, head, row, column) = x.shape, x.stride()
    return View(x.data_ptr(), batch * (b > 1), head * (h > 1), row * (r > 1), column * (c > 1))


def _readable(x: Inputs) -> Inputs:
    """The kernels take any strides but those of the last axis. Masks and biases are exempt."""
    if not x.q.dtype == x.k.dtype == x.v.dtype == torch.float32:
        raise TypeError("The flash kernel reads and writes float32.")
    dense = {
        name: _dense_rows(tensor)
        for name in ("q", "k", "v", "vector", "ranges", "key_mask", "by_query", "by_key", "spans")
        if (tensor := getattr(x, name)) is not None and tensor.stride(-1) != 1
    }
    return x._replace(**dense) if dense else x  # type: ignore[arg-type]


def _dense_rows(x: Tensor) -> Tensor:
    return x if x.stride(-1) == 1 else x.contiguous()


def _laid_out_like(x: Tensor, dim: int) -> Tensor:
    """Heads split from [batch, time, dim] stay in that order, so merging them copies nothing."""
    batch, heads, time, _ = x.shape
    if x.stride(3) == 1 and x.stride(1) < x.stride(2):
        return new_by_token(x, batch, heads, time, dim)
    return x.new_empty(batch, heads, time, dim)


def _checked(tiles: int) -> int:
    if tiles < 0:
        raise MemoryError("The attention kernel could not allocate its working memory.")
    return tiles
