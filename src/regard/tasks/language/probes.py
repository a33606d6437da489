"""How a model uses its context: its loss at each position, and each token's influence."""

import numpy as np
import torch
from torch import nn

from regard.data.stream import Stream
from regard.models.language.model import LanguageModel
from regard.results import Stretch
from regard.tasks.language.objective import positions, rows_at_once, token_losses

_CONTEXTS = 4  # How far past its context a model is followed.
_STRETCHES = 8  # To a context.
_POSITION_TOKENS, _INFLUENCE_TOKENS = 2**16, 2**12  # About how many each probe reads.
_FEWEST_WINDOWS = 16


def loss_by_position(model: LanguageModel, stream: Stream) -> list[Stretch]:
    """The loss in each stretch of positions, up to four contexts or the end of a learned table.

    Windows start a stretch apart, and only the tokens that they all pass over are counted. Within
    one document every stretch thus scores the same tokens, and only their position differs.
    """
    width = max(model.context // _STRETCHES, 1)
    length = min(_CONTEXTS * model.context, model.limit or len(stream), (len(stream) + 1) // 2)
    # The passage is the same for models of one context, wherever their tables end.
    first = min(_CONTEXTS * model.context, len(stream) // 2)
    windows = max(_POSITION_TOKENS // (_CONTEXTS * model.context), _FEWEST_WINDOWS)
    last = min(first + windows * width, len(stream))
    starts = [start for start in range(first % width, last, width) if start + length > first]
    stretches = -(-length // width)
    sums, counts = torch.zeros(2, stretches, dtype=torch.float64)
    for index in range(0, len(starts), rows_at_once(length)):
        chosen = starts[index : index + rows_at_once(length)]
        batch = stream.windows(chosen, length)
        losses = token_losses(model, batch).double()
        places = torch.tensor(chosen)[:, None] + torch.arange(length)
        counted = (first <= places) & (places < last) & losses.isfinite()
        stretch = positions(batch)[counted] // width
        sums += stretch.bincount(losses[counted], stretches)
        counts += stretch.bincount(minlength=stretches)
    return [
        {
            "from": n * width + 1,
            "to": min((n + 1) * width, length),
            "count": int(count),
            "loss": total / count,
        }
        for n, (total, count) in enumerate(zip(sums.tolist(), counts.tolist(), strict=True))
        if count
    ]


def influence(model: LanguageModel, stream: Stream) -> list[float]:
    """The mean norm of the gradient of a prediction's loss, by the token 1, 2, 3... places back.

    The gradient is taken with respect to the token's embedding, and multiplied by the typical
    length of one, so that a model cannot look more sensitive by keeping a smaller table.
    """
    length = min(model.context, len(stream))
    count = max(_INFLUENCE_TOKENS // length, _FEWEST_WINDOWS)
    starts = np.unique(np.linspace(0, len(stream) - length, count).astype(int)).tolist()
    sums, counts = torch.zeros(2, length, dtype=torch.float64)
    for index in range(0, len(starts), rows_at_once(length)):
        batch = stream.windows(starts[index : index + rows_at_once(length)], length)
        inputs, targets = (x.to(model.table.device) for x in (batch.inputs, batch.targets))
        # cuDNN's recurrent cells have a gradient only in training mode.
        with torch.enable_grad(), torch.backends.cudnn.flags(enabled=False):
            vectors = nn.functional.embedding(inputs, model.table.detach()).requires_grad_()
            logits = model.logits(model.read(vectors, None, batch.segments)[:, -1])
            loss = nn.functional.cross_entropy(logits, targets[:, -1], reduction="sum")
            (gradient,) = torch.autograd.grad(loss, vectors)
        size = vectors.detach().double().norm(dim=2).mean()
        # Tokens of an earlier document have no influence, and are no evidence about distance.
        within = torch.arange(length) <= positions(batch)[:, -1:]
        sums += (size * gradient.double().norm(dim=2).flip(1)).cpu().where(within, 0).sum(0)
        counts += within.sum(0)
    means: list[float] = (sums / counts)[counts > 0].nan_to_num().tolist()
    return means
