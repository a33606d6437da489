"""The gradient of a cross-entropy, in one pass over logits that are still in the cache."""

from torch import Tensor

from regard.backends.native.eager import Kernel
from regard.core.precision import widened

kernel = Kernel("softmax_error", "2q d 3q")


def softmax_error(logits: Tensor, targets: Tensor, confidence: float) -> tuple[Tensor, ...]:
    """For [row, token] logits, which it may overwrite, and a target for each row.

    It gives the softmax less `confidence` at the target, the log-sum-exp, and the target's logit.
    """
    wide, places = widened(logits.dtype), targets[:, None]
    chosen = logits.gather(1, places)[:, 0].to(wide)  # Which refuses a target out of range.
    if kernel.takes(logits) and logits.is_contiguous() and targets.shape == logits.shape[:1]:
        targets, normalisers = targets.long().contiguous(), logits.new_empty(len(logits))
        kernel(*logits.shape, confidence, *(x.data_ptr() for x in (logits, targets, normalisers)))
        return logits, normalisers, chosen
    p = logits.softmax(1)
    # Read off the likeliest token, whose p cannot underflow.
    normalisers = logits.amax(1).to(wide) - p.amax(1).to(wide).log()
    error = p.scatter_(1, places, (p.gather(1, places).to(wide) - confidence).to(p.dtype))
    return error, normalisers, chosen
