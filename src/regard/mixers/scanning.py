"""A causal layer's scan: its state in a cache, its denominator and its implied weights."""

import math
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import pad

from regard.backends.dispatch import run_scan
from regard.cache.state import StateCache
from regard.core.scan import Scan
from regard.core.stages import Mixed, Scene
from regard.errors import warn
from regard.mixers.featured import Featured, divisor, queries_under, without_padding


def mix(scan: Scan, q: Featured, k: Featured, normalized: bool, scene: Scene) -> Mixed:
    cache = scene.cache if isinstance(scene.cache, StateCache) else None
    kept = {} if cache is None else cache.state
    if q.logarithmic:
        scan = _from_logarithms(scan, scene, kept)
    scan, total = replace(scan, state=kept.get("state")), None
    if normalized:
        plain = None if q.plain is q.turned else (q.plain, k.plain)
        out, total, kept["state"] = _with_totals(scan, plain, scene.place.key_mask)
        total = divisor(total, q.logarithmic)
    else:
        out, kept["state"] = run_scan(scan)
    traced = None if cache is None else _trace(scan, cache, scene.observed)

    def divided(x: Tensor) -> Tensor:
        return x if total is None else x / total

    def explain(weights: Tensor) -> Tensor:
        own = weights[..., weights.shape[3] - scan.v.shape[2] :] @ scan.v.to(weights.dtype)
        if scan.state is None:
            return own
        earlier = replace(scan, v=torch.zeros_like(scan.v), state=scan.state[..., : own.shape[3]])
        return own + divided(run_scan(earlier).out)

    def weights() -> Tensor:
        return divided(_implied(scan, None)[0] if traced is None else traced)

    return Mixed(divided(out), weights, explain)


def _with_totals(
    scan: Scan, plain: tuple[Tensor, Tensor] | None, real: Tensor | None
) -> tuple[Tensor, Tensor, Tensor]:
    """The outputs, the sums of their weights, and a state with one more column, for those sums."""
    if plain is None:
        out, state = run_scan(replace(scan, v=pad(scan.v, (0, 1), value=1.0)))
        return out[..., :-1], out[..., -1:], state
    of_values = of_ones = None
    if scan.state is not None:
        of_values, of_ones = scan.state[..., :-1], scan.state[..., -1:]
    q, k, ones = plain[0], without_padding(plain[1], real), torch.ones_like(scan.v[..., :1])
    out, of_values = run_scan(replace(scan, state=of_values))
    total, of_ones = run_scan(replace(scan, q=q, k=k, v=ones, state=of_ones))
    return out, total, torch.cat([of_values, of_ones], dim=3)


def _from_logarithms(scan: Scan, scene: Scene, kept: dict[str, Tensor]) -> Scan:
    """Keeps the state relative to each feature's largest key so far. A new peak is then a decay."""
    real, segments = scene.place.key_mask, scene.place.segments
    log_k = without_padding(scan.k, real, -math.inf)
    before = kept.get("peak", log_k.new_full((*log_k.shape[:2], 1, log_k.shape[3]), -math.inf))
    if segments is not None:
        segments = pad(segments, (1, 0))
    peaks = _running_max(torch.cat([before, log_k.detach()], dim=2), segments)
    kept["peak"] = peaks[:, :, -1:].clone()
    # Before the first real key there is no peak, and nothing in the state to rescale.
    shrink = (peaks[:, :, :-1] - peaks[:, :, 1:]).nan_to_num(0, 0, 0).clamp_max(0)
    peak = peaks[:, :, 1:].nan_to_num(neginf=0)
    log_decay = shrink if scan.log_decay is None else shrink + scan.log_decay
    return replace(scan, q=queries_under(scan.q, peak), k=(log_k - peak).exp(), log_decay=log_decay)


def _running_max(x: Tensor, segments: Tensor | None) -> Tensor:
    """Along time, starting again in each segment."""
    if segments is None:
        return x.cummax(2).values
    reach = 1
    while reach < x.shape[2]:
        same = (segments[:, reach:] == segments[:, :-reach])[:, None, :, None]
        earlier = x[:, :, :-reach].where(same, -math.inf)
        x = x.maximum(pad(earlier, (0, 0, reach, 0), value=-math.inf))
        reach *= 2
    return x


def _implied(scan: Scan, trace: Tensor | None) -> tuple[Tensor, Tensor]:
    """The output is linear in the values, so one-hot values give the weights as the output."""
    time, earlier = scan.v.shape[2], 0 if trace is None else trace.shape[3]
    one_hot = pad(torch.eye(time, dtype=scan.q.dtype, device=scan.v.device), (earlier, 0))
    state = None if trace is None else pad(trace, (0, time))
    return run_scan(replace(scan, v=one_hot.expand(*scan.v.shape[:2], -1, -1), state=state))


def _trace(scan: Scan, cache: StateCache, observed: bool) -> Tensor | None:
    """The weights on all the tokens that were recorded without a break, if this call is."""
    if not observed:
        cache.trace = None
        return None
    if cache.trace is None and (unseen := cache.tokens - scan.v.shape[2]):
        warn(
            f"A recurrent layer had folded {unseen:,} tokens into its state before record began, "
            "so its map has no columns for them. To see them, record from the cache's first call."
        )
    with torch.no_grad():
        weights, cache.trace = _implied(scan, cache.trace)
    return weights
