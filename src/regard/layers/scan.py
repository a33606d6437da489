"""The recurrence on tensors that are already projected."""

import math

import torch
from torch import Tensor

from regard.backends import dispatch
from regard.core.arguments import check_count, check_finite
from regard.core.call import traced_by_functorch
from regard.core.packed import dense
from regard.core.precision import widened
from regard.core.scan import Scan, carried
from regard.errors import RegardError
from regard.heads.split import spread
from regard.layers import checks
from regard.position.counting import segment_starts


def scan(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    log_decay: Tensor | None = None,
    beta: Tensor | None = None,
    state: Tensor | None = None,
    scale: float | None = None,
    segments: Tensor | None = None,
    chunk: int | None = None,
) -> tuple[Tensor, Tensor]:
    """For each token in turn: S = exp(log_decay) * S, then S += k u', then o = scale * S'q.

    q, k and v are [batch, head, time, dim]; any of them may have fewer heads, shared in groups.
    `log_decay` is 0 or less: [batch, head, time], or [batch, head, time, dim] for each channel of
    k. u is v, unless `beta`, [batch, head, time], selects the delta rule: u = beta * (v - S'k),
    for which k should have length 1. `scale` defaults to 1 / sqrt(dim). `segments`, [batch, time],
    marks each packed sequence by a run of equal ids; only the first starts from `state`. `chunk`
    asks for PyTorch's chunked form, with that many tokens in a chunk.

    Returns the outputs and the last state, [batch, head, dim, value_dim], in at least float32.
    """
    _check_tensors(q=q, k=k, v=v, log_decay=log_decay, beta=beta, state=state, segments=segments)
    heads = _heads(q, k, v)
    check_finite("scan", scale=scale)
    check_count("scan", chunk=chunk)
    # The kernel would read the memory of a negated view, such as z.conj().imag, without its sign.
    q, k, v = (dense(x).resolve_neg() for x in checks.one_dtype(q, k, v))
    batch, _, time, dim = q.shape
    dtype = carried(q)

    def fitted(name: str, x: Tensor | None, **axes: int) -> Tensor | None:
        return None if x is None else _fitted(name, x, q, {"batch": batch, "head": heads, **axes})

    if log_decay is not None and log_decay.ndim == 4:
        channels = 1 if log_decay.shape[3] == 1 else dim
        log_decay = fitted("log_decay", log_decay, time=time, dim=channels)
    elif (log_decay := fitted("log_decay", log_decay, time=time)) is not None:
        log_decay = log_decay[..., None]
    if log_decay is not None:
        _check_decay(log_decay)
    if segments is not None:
        checks.check_per_token("segments", segments, q.transpose(1, 2), "q")
    out, state = dispatch.run_scan(
        Scan(
            spread(q.to(dtype), heads),
            spread(k.to(dtype), heads),
            spread(v.to(dtype), heads),
            log_decay,
            fitted("beta", beta, time=time),
            fitted("state", state, dim=dim, value_dim=v.shape[3]),
            None if segments is None else segment_starts(segments),
            max(dim, 1) ** -0.5 if scale is None else float(scale),
            chunk=chunk,
        )
    )
    return out.to(v.dtype), state


def _check_tensors(**given: object) -> None:
    for name, x in given.items():
        if not isinstance(x, Tensor) and (x is not None or name in "qkv"):
            hint = ": scan returns the outputs and the state" * (name == "state")
            raise RegardError(f"{name} must be a torch.Tensor, not {type(x).__name__}{hint}.")


def _heads(q: Tensor, k: Tensor, v: Tensor) -> int:
    if q.ndim != 4 or k.ndim != 4 or v.ndim != 4:
        problem = checks.FOUR_AXES
    elif any(x.shape[axis] != q.shape[axis] for x in (k, v) for axis in (0, 2)):
        problem = "they must agree in batch and time; to continue a sequence, pass its state="
    elif q.shape[3] != k.shape[3]:
        problem = "q and k must have the same dim"
    else:
        counts = [x.shape[1] for x in (q, k, v)]
        if all(count and max(counts) % count == 0 for count in counts):
            return max(counts)
        problem = "each number of heads must divide the largest"
    raise checks.misshapen(q, k, v, problem)


def _fitted(name: str, x: Tensor, q: Tensor, axes: dict[str, int]) -> Tensor:
    """`x` at its full size. An axis of 1 is shared, but for those of a state's matrix."""
    sizes, shared = list(axes.values()), 2 if name == "state" else len(axes)
    wanted = f"a floating-point tensor of [{', '.join(axes)}] = {sizes}"
    if not x.is_floating_point():
        raise RegardError(f"{name} must be {wanted}, not {x.dtype}.")
    pairs = enumerate(zip(x.shape, sizes, strict=False))
    if x.ndim != len(sizes) or any(a != b and (a != 1 or n >= shared) for n, (a, b) in pairs):
        raise RegardError(f"{name} must be {wanted}, but is {list(x.shape)}.")
    checks.check_device(name, x, q)
    return x.resolve_neg().to(widened(q.dtype)).expand(sizes)


def _check_decay(log_decay: Tensor) -> None:
    """Only on the CPU, where reading a number makes nothing wait."""
    if log_decay.device.type != "cpu" or torch.compiler.is_compiling() or traced_by_functorch():
        return
    largest = float(log_decay.detach().max()) if log_decay.numel() else 0
    if math.isnan(largest):
        largest = float(log_decay.detach().nan_to_num().max())
    if largest > 1e-5:  # A little room, so that finite differences can be taken at 0.
        raise RegardError(
            f"log_decay must be 0 or less, but reaches {largest:.3g}, so the state would grow. "
            "For a decay between 0 and 1, pass decay.log()."
        )
