"""Linear attention without causality: every query reads the sum over all the keys."""

import math
from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from regard.backends.dispatch import Plain, admit, run_scan
from regard.core.memory import Cache
from regard.core.scan import Scan
from regard.core.sight import Sight
from regard.core.stages import Mixed
from regard.mixers.featured import Featured, divisor, queries_under, without_padding
from regard.position.counting import segment_starts

_PRODUCTS = Plain("linear attention without causality is two products, which need no kernel")


def mix(
    q: Featured, keys: Callable[[], Featured], v: Tensor, sight: Sight, cache: Cache | None
) -> Mixed:
    """A cache keeps a context's sums, so later calls ask for its `keys` only to give weights."""
    kept, segments = {} if cache is None else cache.state, sight.segments
    if segments is None:
        admit(_PRODUCTS)
    if "state" not in kept:
        k, peak = _keys(keys(), sight)
        if peak is not None:
            kept["peak"] = peak
        if segments is None:
            kept["state"], kept["total"] = k.turned.mT @ v, k.plain.sum(2)[..., None]
    if q.logarithmic:
        features = queries_under(q.plain, kept["peak"])
        q = Featured(features, features, True)
    if segments is None:
        out, total = q.turned @ kept["state"], q.plain @ kept["total"]
    else:
        out = _within(q.turned, k.turned, v, segments)
        total = _within(q.plain, k.plain, torch.ones_like(v[..., :1]), segments)
    total = divisor(total, q.logarithmic)

    def weights() -> Tensor:
        products = q.turned @ _keys(keys(), sight)[0].turned.mT.to(total.dtype)
        if segments is not None:
            products = products.where((segments[:, :, None] == segments[:, None])[:, None], 0)
        return products / total

    return Mixed(out / total, weights, lambda weights: weights @ v)


def _keys(k: Featured, sight: Sight) -> tuple[Featured, Tensor | None]:
    """Zeros at padding. Logarithms become features relative to each one's peak, given too."""
    if not k.logarithmic:
        plain, turned = (without_padding(x, sight.key_mask) for x in (k.plain, k.turned))
        return Featured(plain, turned, False), None
    log_k = without_padding(k.plain, sight.key_mask, -math.inf)
    if sight.segments is not None:
        lowest = torch.full_like(log_k, -math.inf)
        index = sight.segments[:, None, :, None].expand_as(log_k)
        peak = lowest.scatter_reduce(2, index, log_k.detach(), "amax").gather(2, index)
    elif log_k.shape[2]:
        peak = log_k.detach().amax(2, keepdim=True)
    else:
        peak = log_k.sum(2, keepdim=True)
    peak = peak.nan_to_num(neginf=0)
    features = (log_k - peak).exp()
    return Featured(features, features, True), peak


def _within(q: Tensor, k: Tensor, v: Tensor, segments: Tensor) -> Tensor:
    """The sum over a query's own segment: a scan each way, both of which count the token itself."""
    scan = Scan(q, k, v, resets=segment_starts(segments))
    back = replace(
        scan, q=q.flip(2), k=k.flip(2), v=v.flip(2), resets=segment_starts(segments.flip(1))
    )
    return run_scan(scan).out + run_scan(back).out.flip(2) - (q * k).sum(3, keepdim=True) * v
