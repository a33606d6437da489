"""The short causal convolution in front of a recurrence."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad, silu

from regard.backends.fused import Fused


def reference(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    history: Tensor | None,
    key_mask: Tensor | None,
    segments: Tensor | None,
) -> tuple[Tensor, Tensor]:
    """SiLU of a depthwise convolution over each token and the real ones before it in its segment.

    `x` is [batch, time, channel] and `weight` is [channel, width], its last column for the token
    itself. `history`, [batch, width - 1, channel], holds the inputs before x; None is zeros, and
    there is none with `segments`. Returns the result, which is 0 at padding, and the next history.
    """
    (batch, time, _), past = x.shape, weight.shape[1] - 1
    count, order = x.new_full((batch, 1), time, dtype=torch.long), None
    if key_mask is not None:  # The real tokens move to the front, so that no tap meets padding.
        count, order = key_mask.sum(1, keepdim=True), (~key_mask).byte().argsort(dim=1, stable=True)
        x = _rows(x.where(key_mask[..., None], 0), order)
        segments = None if segments is None else segments.gather(1, order)
    inputs = pad(x, (0, 0, past, 0)) if history is None else torch.cat([history.to(x.dtype), x], 1)

    taps = weight.to(x.dtype).T.contiguous()
    y = x * taps[past] if bias is None else torch.addcmul(bias.to(x.dtype), x, taps[past])
    for tap in range(past):
        earlier = inputs[:, tap : tap + time]
        if segments is not None:
            same = pad(segments, (past, 0), value=-1)[:, tap : tap + time] == segments
            earlier = earlier.where(same[..., None], 0)
        y = torch.addcmul(y, earlier, taps[tap])
    y = silu(y)

    if order is not None and key_mask is not None:
        y = _rows(y, order.argsort(dim=1)).where(key_mask[..., None], 0)
    return y, _rows(inputs, count + torch.arange(past, device=x.device))


def _rows(x: Tensor, index: Tensor) -> Tensor:
    return x.gather(1, index[..., None].expand(-1, -1, x.shape[2]))


def convolve(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    history: Tensor | None,
    key_mask: Tensor | None,
    segments: Tensor | None,
) -> tuple[Tensor, Tensor]:
    """`reference`, by the native kernel where it can serve."""
    (batch, time, channels), width = x.shape, weight.shape[1]
    fits = (
        weight.shape == (channels, width)
        and width > 0
        and (bias is None or bias.shape == (channels,))
        and (history is None or history.shape == (batch, width - 1, channels))
        and (key_mask is None or (key_mask.shape == (batch, time) and key_mask.dtype == torch.bool))
        and (segments is None or segments.shape == (batch, time))
    )
    if not (fits and kernel.takes(x, weight, bias, history, key_mask, segments)):
        return reference(x, weight, bias, history, key_mask, segments)
    ids = None if segments is None else segments.long()
    y, next_history = kernel(x, weight, bias, history, key_mask, ids)
    return y, next_history


def _new_results(x: Tensor, weight: Tensor, *_: Any) -> list[Tensor]:
    batch, time, channels = x.shape
    return [x.new_empty(batch, time, channels), x.new_empty(batch, weight.shape[1] - 1, channels)]


kernel = Fused(
    "convolution",
    reference,
    learned=["Tensor x", "Tensor weight", "Tensor? bias", "Tensor? history"],
    fixed=["Tensor? key_mask", "Tensor? segments"],
    results=2,
    new_results=_new_results,
    numbers=lambda x, weight, *_: (*x.shape, weight.shape[1]),
    layout="4q",
)
